"""The methods of ``Corpus`` that fetch, check, cache and delete videos."""

import itertools
import operator
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from kairos_datasets.api.base import Base
from kairos_datasets.corpus.read.shard_slice import ShardSlice, filed_under
from kairos_datasets.corpus.write.waiting import drop_waiting, manifest_or_empty, waiting_corpora
from kairos_datasets.media.coverage import Coverage, coverage, estimate
from kairos_datasets.media.frames.sampling import Decoder, Request, Size
from kairos_datasets.progress import track
from kairos_datasets.sample.builtin import drawn_video

if TYPE_CHECKING:
    from kairos_datasets.media.batch import Mode

_RAY_TASKS = 512


class WithMedia(Base):
    def fetch(
        self,
        *,
        audio: bool = False,
        shard: str | None = None,
        wait: bool = False,
        now: bool = False,
        ray: str | None = None,
    ) -> Coverage:
        """Download what is missing, and renew verdicts that are due. The options are those of ``kairos fetch``."""
        if ray:
            results = self._on_ray(ray, shard, "fetch", audio=audio, wait=wait, now=now)
            return replace(
                self._shard(shard).status(), paused={k: v for found in results for k, v in found.paused.items()}
            )
        return self._work("fetch", audio=audio, shard=shard, wait=wait, now=now)

    def check(self, *, all: bool = False, shard: str | None = None, wait: bool = False, now: bool = False) -> Coverage:
        """Ask the platforms about the sources that are due, or about ``all`` selected ones."""
        return self._work("check all" if all else "check", audio=False, shard=shard, wait=wait, now=now)

    def estimate_fetch(self, *, audio: bool = False, shard: str | None = None) -> dict[str, Any]:
        """The ``sources``, ``bytes`` and ``hours`` that ``fetch`` would take, without using the network."""
        from kairos_datasets.media import batch

        tasks = batch.plan(self._resolver, batch.in_shard(self._selection.records(), shard), "fetch", audio=audio)
        return estimate(self._resolver, tasks, audio=audio)

    def cache_frames(
        self,
        *,
        size: Size = None,
        decoder: Decoder = "pyav",
        fetch: bool = True,
        shard: str | None = None,
        ray: str | None = None,
    ) -> dict[str, Any]:
        """Fill the frame cache. Returns the ids ``cached``, the reason for each that ``failed``, and the ``bytes``."""
        from kairos_datasets.media.frames.of_videos import fill_cache

        request = Request.parse(fps=1, size=size, decoder=decoder)
        if not ray:
            return fill_cache(self._resolver, self._shard(shard)._selection.records(), request, fetch=fetch)
        results = self._on_ray(ray, shard, "cache_frames", size=size, decoder=decoder, fetch=fetch)
        return {
            "cached": sorted(video_id for found in results for video_id in found["cached"]),
            "failed": {video_id: why for found in results for video_id, why in found["failed"].items()},
            "bytes": sum(found["bytes"] for found in results),
        }

    def status(self) -> Coverage:
        """Which videos can be read, and why the others cannot, without using the network."""
        return coverage(self._resolver, self._selection.records())

    def clean(
        self,
        *,
        gone: bool = False,
        caches: bool = False,
        replies: bool = False,
        all: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Delete unfinished downloads, and gone sources, caches or ``all`` if asked. Returns the bytes freed.

        What models said of a source that is not gone was paid for, and goes only with ``replies``.
        """
        from kairos_datasets.corpus.write.transaction import remove_unheld
        from kairos_datasets.media.cleaning import clean

        reader = self._selection.reader
        # Unfinished annotations belong to no selection, so they go with the whole corpus.
        waiting = waiting_corpora(reader) if self._selection.is_everything else []
        shard_slices = self._selection.shard_slices()
        shard_slices += (ShardSlice.whole(each, shard) for each in waiting for shard in manifest_or_empty(each).shards)
        sources = [alias for source in filed_under(shard_slices) for alias in source.aliases]
        freed = clean(
            self._resolver, sources, gone=gone, caches=caches, replies=replies, everything=all, dry_run=dry_run
        )
        if not dry_run and not reader.is_remote:
            remove_unheld(reader.path)
            if all and replies:
                drop_waiting(waiting)
        return freed

    def _shard(self, shard: str | None) -> Self:
        from kairos_datasets.media.batch import in_shard

        return (
            self.select(video_ids=[v.video_id for v in in_shard(self._selection.records(), shard)]) if shard else self
        )

    def _on_ray(self, address: str, shard: str | None, method: str, **options: Any) -> list[Any]:
        """Call a method on shares of the selection. A source's videos stay together."""
        from kairos_datasets.cluster import on_ray

        by_source = defaultdict(list)
        for video in self._shard(shard)._selection.records():
            by_source[video.source].append(video.video_id)
        groups, count = list(by_source.values()), min(len(by_source), _RAY_TASKS)
        shares = [self.select(video_ids=itertools.chain(*groups[n::count])) for n in range(count)]
        return [
            found for results in on_ray(address, operator.methodcaller(method, **options), shares) for found in results
        ]

    def _work(self, mode: Mode, *, audio: bool, shard: str | None, wait: bool, now: bool) -> Coverage:
        from kairos_datasets.media import batch

        resolver, videos = self._resolver, batch.in_shard(self._selection.records(), shard)
        resolver.apply_takedowns()
        if mode == "fetch":
            resolver.listing.add(video.identity for video in videos)
            for video in track([video for video in videos if video.synthetic], "Drawing"):
                drawn_video(video, True)
        tasks = batch.plan(resolver, videos, mode, audio=audio)
        return coverage(resolver, videos, batch.work(resolver, tasks, audio=audio, wait_out=wait, now=now))
