"""Where framestep keeps its own files. FRAMESTEP_HOME moves all of them under one folder."""

import os
from pathlib import Path
from typing import Literal

import platformdirs

HOME_VARIABLE = "FRAMESTEP_HOME"
_DEFAULTS = {
    "cache": platformdirs.user_cache_path,
    "state": platformdirs.user_state_path,
    "config": platformdirs.user_config_path,
}


def user_folder(kind: Literal["cache", "state", "config"]) -> Path:
    """The folder may not exist yet."""
    home = os.environ.get(HOME_VARIABLE)
    return Path(home, kind) if home else _DEFAULTS[kind]("framestep")
