"""What is kept about each vehicle, for as long as it can be of use."""

from collections import OrderedDict


class Memory[T]:
    """A value for each vehicle, forgotten `keep_s` of simulated time after it was put."""

    def __init__(self, keep_s: float) -> None:
        self._keep_s = keep_s
        self._entries: OrderedDict[int, tuple[float, T]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, vehicle: int, default: T) -> T:
        """The vehicle's value."""
        return self._entries.get(vehicle, (0.0, default))[1]

    def put(self, vehicle: int, time_s: float, value: T) -> None:
        """Replace the vehicle's value."""
        self._entries[vehicle] = time_s, value
        self._entries.move_to_end(vehicle)

    def advance(self, time_s: float) -> None:
        """Forget what is too old at this time."""
        entries = self._entries
        while entries and next(iter(entries.values()))[0] < time_s - self._keep_s:
            entries.popitem(last=False)
