"""Work shared between the processes of `accelerate launch`."""

from collections.abc import Callable

from accelerate import PartialState
from accelerate.utils import gather_object


def map_over_processes[T](function: Callable[[int], T], count: int) -> list[T]:
    """`[function(0), ..., function(count - 1)]` on every process, each item computed once."""
    state = PartialState()
    own = [(index, function(index)) for index in range(state.process_index, count, state.num_processes)]
    return [result for _, result in sorted(gather_object(own), key=lambda pair: pair[0])]
