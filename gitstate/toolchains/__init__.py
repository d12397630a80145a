"""What a project's files imply: how to set it up, how to verify it, and in what environment."""

from gitstate.toolchains.caches import prepare_caches
from gitstate.toolchains.commit_style import enforces_conventional_commits
from gitstate.toolchains.detection import (
    PartCheck,
    detect_part_checks,
    detect_setup,
    detect_verification,
    setup_fingerprint,
)
from gitstate.toolchains.environment import slot_environment
from gitstate.toolchains.generated import is_generated
from gitstate.toolchains.project import Folder, Project
from gitstate.toolchains.registries import is_index_for_pip_alone
from gitstate.toolchains.verification_files import defines_verification

__all__ = [
    "Folder",
    "PartCheck",
    "Project",
    "defines_verification",
    "detect_part_checks",
    "detect_setup",
    "detect_verification",
    "enforces_conventional_commits",
    "is_generated",
    "is_index_for_pip_alone",
    "prepare_caches",
    "setup_fingerprint",
    "slot_environment",
]
