"""Which trained model each version holds, and which one it replaced. No TensorFlow.

A refresh or a rollback publishes a copy of a trained model. A model's *origin* is the version that training pushed.
"""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tfseq.errors import InputError
from tfseq.export.versions import read_manifest, version_folder, versions


@dataclass(frozen=True)
class Lineage:
    """The descent of the versions in a serving folder, as their manifests tell it."""

    serving: Path
    manifests: dict[int, dict[str, Any]]  # of the versions that tfseq wrote, oldest first

    @classmethod
    def of(cls, serving: Path) -> Self:
        """Reads the manifests in `serving` as they are now."""
        manifests = {}
        for number in versions(serving):
            # A broken version, or someone else's, must not stand in the way of a rollback.
            with contextlib.suppress(InputError):
                manifests[number] = read_manifest(version_folder(serving, number))
        return cls(serving, manifests)

    def origin(self, version: int) -> int:
        """The version as which training first pushed this version's model: itself, unless it is a copy."""
        manifest = self.manifests.get(version, {})
        if "origin" in manifest:
            return manifest["origin"]
        if "refreshed_from" not in manifest:
            return version
        # A manifest of format 2 names no origin. All copies of a model have its training key.
        key = manifest.get("training_key")
        return min(number for number, other in self.manifests.items() if other.get("training_key") == key)

    def live_origin(self) -> int | None:
        """None if nothing is served."""
        return self.origin(max(self.manifests)) if self.manifests else None

    def newest_copies(self) -> dict[int, int]:
        """For each origin, the newest version that holds its model."""
        return {self.origin(number): number for number in self.manifests}

    def predecessor(self, version: int) -> int | None:
        """The newest copy of the model that this version's model replaced, if one is left."""
        copies = self.newest_copies()
        manifest = self.manifests.get(version, {})
        if "replaces" in manifest:
            return copies.get(manifest["replaces"])
        older = [origin for origin in copies if origin < self.origin(version)]
        return copies[max(older)] if older else None

    def rejected(self) -> int | None:
        """A copy of the newest trained model, if a rollback has put an older one over it."""
        copies = self.newest_copies()
        if not copies or max(copies) == self.live_origin():
            return None
        return copies[max(copies)]

    def rollback_target(self, wanted: int | None) -> int:
        """The `wanted` version, or else the live one's predecessor."""
        *older, live = versions(self.serving)
        target = self.predecessor(live) if wanted is None else wanted
        if target not in older or target is None:
            missing = "no model that was trained before the live one" if wanted is None else "no such earlier version"
            raise InputError(f"{self.serving}: there is {missing}. Beside the live {live} it holds {older}.")
        return target
