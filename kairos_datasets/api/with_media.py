"""The methods of ``Corpus`` that fetch, check, cache and delete videos."""

from kairos_datasets.api.base import Base
from kairos_datasets.media.coverage import selection_coverage
from kairos_datasets.media.defaults import DEFAULT_DECODER
from kairos_datasets.media.frames.sampling import Decoder, Size
from kairos_datasets.media.results import CachedFrames, Coverage, FetchEstimate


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
        """Download the selected videos that this machine lacks, and check again those that are due.

        It can be stopped at any time, and the next call does only what is left. A video that cannot be had raises
        nothing: the result says why. ``FetchOptions``, given to ``open_corpus``, set the resolution and the pace.

        Args:
            audio: Fetch the sound too.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            wait: When a platform blocks this machine, sit out the pause and go on, instead of stopping.
            now: Try a paused platform at once, as after changing network.
            ray: The address of a Ray cluster to run on, such as ``"auto"``. Its nodes must share ``$KAIROS_HOME``.

        Returns:
            Which of the videos can now be read, and why the others cannot.

        Raises:
            StoreError: A download cannot be saved, as when the disk is full.
        """
        from kairos_datasets.api.fetching import fetch_videos

        return fetch_videos(self._selection, self._resolver, audio=audio, shard=shard, wait=wait, now=now, ray=ray)

    def check(self, *, all: bool = False, shard: str | None = None, wait: bool = False, now: bool = False) -> Coverage:
        """Ask the platforms whether the selected videos are still up, without downloading anything.

        By default it asks about the fetched sources that were last seen 30 days ago or more, and about gone ones that
        are due or whose files are still here.

        Args:
            all: Ask about every selected source, due or not, fetched or not.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            wait: When a platform blocks this machine, sit out the pause and go on, instead of stopping.
            now: Try a paused platform at once, as after changing network.

        Returns:
            Which of the videos can now be read, and why the others cannot.
        """
        from kairos_datasets.api.fetching import check_videos

        return check_videos(self._selection, self._resolver, all=all, shard=shard, wait=wait, now=now)

    def estimate_fetch(self, *, audio: bool = False, shard: str | None = None) -> FetchEstimate:
        """Work out how much ``fetch`` would download and how long it would take, without asking any platform.

        Args:
            audio: Count the sound too.
            shard: ``"I/N"`` counts only the I-th of N shares of the sources. I may count from 0 or from 1.

        Returns:
            The number of sources, their size and the least time, with the free space.
        """
        from kairos_datasets.api.fetching import estimate_fetch

        return estimate_fetch(self._selection, self._resolver, audio=audio, shard=shard)

    def cache_frames(
        self,
        *,
        size: Size = None,
        decoder: Decoder = DEFAULT_DECODER,
        fetch: bool = True,
        shard: str | None = None,
        ray: str | None = None,
    ) -> CachedFrames:
        """Store a JPEG of every second of the selected videos, for reading with ``cache=True``.

        Args:
            size: (width, height), or the length of the long side. By default, the size on screen. Reads use these
                frames only if they ask for the same size and decoder.
            decoder: ``"pyav"``, or ``"decord"`` for decord's pixels.
            fetch: Download videos that are missing.
            shard: ``"I/N"`` does only the I-th of N shares of the sources. I may count from 0 or from 1.
            ray: The address of a Ray cluster to run on, such as ``"auto"``. Its nodes must share ``$KAIROS_HOME``.

        Returns:
            The videos that are cached, the size of their frames, and why each of the others could not be read.

        Raises:
            StoreError: The cache has reached ``$KAIROS_FRAME_CACHE_GB``, or cannot be written to.
        """
        from kairos_datasets.api.fetching import cache_frames

        return cache_frames(
            self._selection, self._resolver, size=size, decoder=decoder, fetch=fetch, shard=shard, ray=ray
        )

    def status(self) -> Coverage:
        """Tell which of the selected videos can be read on this machine, without asking any platform.

        Returns:
            The videos that can be read, and why the others cannot.
        """
        return selection_coverage(self._selection, self._resolver)

    def clean(
        self,
        *,
        gone: bool = False,
        caches: bool = False,
        replies: bool = False,
        all: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Free disk space. Without arguments, it deletes only the selection's unfinished downloads.

        The corpus's annotations and your own video files are never deleted.

        Args:
            gone: Also delete all that is kept of gone sources, at once, and models' replies about them too.
            caches: Also delete cached frames and views, and the downloaded copy of a published corpus.
            replies: Also delete models' replies, which a rerun must pay for again.
            all: Also delete the fetched videos and the caches. Models' replies stay, unless ``replies`` is given.
            dry_run: Delete nothing, and only count.

        Returns:
            The number of bytes freed.
        """
        from kairos_datasets.media.cleaning import CleanOptions, clean

        return clean(self._selection, CleanOptions(gone=gone, caches=caches, replies=replies, all=all, dry_run=dry_run))
