"""Decides when two runs are the same experiment: by their settings, and by what they loaded."""

import hashlib
import json

from pgzoo.planning.config import CODE_SETTINGS, Settings
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.code_digest import digest_of
from pgzoo.run_folder.manifest import config_settings, without_folders
from pgzoo.run_folder.migrations import without_implied


def settings_of(plan: Plan) -> Settings:
    """What `config.toml` would hold, less the seed."""
    settings: Settings = json.loads(json.dumps(config_settings(plan)))
    del settings["seed"]
    return settings


def comparable(settings: Settings) -> Settings:
    """In a form that is the same wherever the project lies, and in every format."""
    files = {key: without_folders(settings[key]) for key in CODE_SETTINGS if key in settings}
    return without_implied(settings | files | {"score": "none"})  # it changes no training


def fingerprint(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:12]


def env_digest(plan: Plan) -> str:
    return digest_of([getattr(plan.env.maker, "entry_point", plan.env.maker), plan.env.args])[0]
