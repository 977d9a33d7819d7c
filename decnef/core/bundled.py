"""Where the bundled protocols and masks are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "protocols").is_dir() else _PACKAGE.parent

PROTOCOLS = _ROOT / "protocols"
MASKS = _ROOT / "masks"


def bundled_masks() -> dict[str, Path]:
    return {path.name.removesuffix(".nii.gz"): path for path in MASKS.glob("*.nii.gz")}
