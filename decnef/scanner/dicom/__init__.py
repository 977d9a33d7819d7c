"""DICOM files: Siemens mosaics, enhanced multi-frame files and single slices."""
