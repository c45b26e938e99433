"""A frame's segments in order, with the outputs that edits put between them, and their indexes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from engine.replay.events.segments import Segment
from engine.replay.planning.deciding import is_data_driven
from engine.replay.planning.overrides import Output
from engine.replay.planning.tasks import Place
from engine.replay.session import Session


class Outline:
    def __init__(self, session: Session, outputs: Sequence[Output] = ()) -> None:
        self._timeline, self._resources = session.timeline, session.resources
        self.segments: Sequence[Segment | Output] = session.segments
        if outputs:
            cuts = sorted({session.timeline.rank(output.event) for output in outputs})
            pieces = [piece for segment in session.segments for piece in segment.cut(cuts)]
            self.segments = sorted([*pieces, *outputs], key=lambda each: self._ranks_of(each)[0])

    @cached_property
    def places(self) -> list[Place]:
        return [(self._ranks_of(each)[0], number) for number, each in enumerate(self.segments)]

    @cached_property
    def reached(self) -> list[int]:
        """The last rank in each segment or any before it."""
        return list(accumulate((self._ranks_of(each)[1] for each in self.segments), max))

    @cached_property
    def targeted(self) -> dict[int, list[int]]:
        """For each owner, the segments that name it as a target or a destination."""
        found = defaultdict(list)
        for number, segment in enumerate(self.segments):
            named = [segment.resource] if isinstance(segment, Output) else segment.destinations
            for owner in self._resources.owners(*named):
                found[owner].append(number)
        return dict(found)

    @cached_property
    def data_driven(self) -> list[int]:
        return [
            number
            for number, each in enumerate(self.segments)
            if isinstance(each, Segment) and is_data_driven(each.actions[0])
        ]

    def _ranks_of(self, segment: Segment | Output) -> tuple[int, int]:
        if isinstance(segment, Output):
            rank = self._timeline.rank(segment.event)
            return rank, rank
        return segment.actions[0].rank, segment.actions[-1].rank
