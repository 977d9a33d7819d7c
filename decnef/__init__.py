"""Real-time fMRI decoded neurofeedback."""
