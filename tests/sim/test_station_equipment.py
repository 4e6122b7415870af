import numpy as np
import pytest

from bnn.runtime.student import Student, StudentError
from sim.replay.equipment import likelihood_rows
from sim.replay.stage import replay_stage


def test_a_stations_pass_in_place_gives_the_bits_of_a_fresh_one(small_builder):
    stage = replay_stage(small_builder)
    equipment, air = max(
        zip(stage.equipment, stage.air, strict=True), key=lambda pair: len(pair[1].audible())
    )
    heard = air.adcpm(air.audible()[:20])
    snapshots = [*heard[:10, None], np.zeros_like(heard[:1]), *heard[10:, None], heard[:3]]
    (sense, _), student = equipment.open(), Student(equipment.student)
    rows = np.concatenate([sense(each) for each in snapshots])
    fresh = [likelihood_rows(student(each), equipment.known()) for each in snapshots]
    np.testing.assert_array_equal(rows, np.concatenate(fresh))
    assert rows[:10].any()
    assert not rows[10].any()
    with pytest.raises(StudentError, match="takes"):
        sense(heard[:1, :-1])
