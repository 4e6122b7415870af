"""The paper's autoencoder, the TCN and nearest neighbours, on a street that each must learn."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch.nn import functional

from bnn.baselines.neighbours import Weighting, collect
from bnn.models import autoencoder, tcn
from bnn.models.autoencoder_settings import AutoencoderSettings, TcnSettings
from bnn.models.examples import gather
from bnn.models.locator import seeded
from bnn.models.segnet import Decoder, Encoder
from bnn.runtime.grid import Grid
from bnn.settings import ModelSettings, TrainingSettings
from bnn.survey import Batch, Survey

GRID = Grid(2, 2, 24, 4e8)
CPU = torch.device("cpu")


def street(size, seed, heading=(1, 0)):
    """One peak, whose delay says how far along 40 m of street the vehicle is."""
    random = np.random.default_rng(seed)
    along_m = random.uniform(0, 40, size)
    adcpm = random.exponential(size=(size, GRID.beams, GRID.taps))
    adcpm[:, 1] += 1e4 * np.sinc(np.arange(GRID.taps) - (4 + 0.4 * along_m[:, None])) ** 2
    position_m = np.column_stack([100 + np.outer(along_m, heading), np.full(size, 1.5)])
    return Batch(adcpm.astype(np.float32), position_m, np.arange(size))


def survey(size, seed=0, heading=(1, 0)):
    batches = [street(min(size, 100), seed + n, heading) for n in range(0, size, 100)]
    return Survey(GRID, lambda: iter(batches))


def answers(student, batch):
    mean, *parts = onnxruntime.InferenceSession(student).run(None, {"adcpm": batch.adcpm})
    return np.median(np.linalg.norm(mean - batch.position_m, axis=1)), *parts


TWO_STREETS = [survey(400), survey(5), survey(400, 1, (0, -1))]
UNSEEN = {0: street(100, 7), 2: street(100, 8, (0, -1))}  # the same snapshots mean other places


def test_a_shared_autoencoder_serves_each_station_with_both_uncertainties():
    settings = AutoencoderSettings(width=4, steps=160, student_steps=10, thin=1, learning_rate=3e-3)
    students = autoencoder.train_shared(
        TWO_STREETS, ModelSettings(autoencoder=settings), TrainingSettings(teacher_samples=4)
    )
    assert students[1] is None
    for station, batch in UNSEEN.items():
        error_m, aleatoric, epistemic = answers(students[station], batch)
        assert error_m < 3  # the middle of the street scores 10
        assert (np.linalg.eigvalsh(aleatoric) > 0).all()
        assert (epistemic[:, 0, 0] > 0).all()
    label = {p.key: p.value for p in onnx.load_from_string(students[0]).metadata_props}["label"]
    assert "width 4" in label
    assert "800 snapshots" in label


def test_a_teacher_runs_as_a_student_and_the_seed_decides_its_bytes():
    settings = AutoencoderSettings(width=1, steps=2, thin=1, uncertainty="sgld", shared=False)
    arguments = ModelSettings(autoencoder=settings), TrainingSettings(teacher_samples=2)
    student = autoencoder.train(survey(40), *arguments)
    assert student == autoencoder.train(survey(40), *arguments)
    assert student != autoencoder.train(replace(survey(40), seed=1), *arguments)
    assert answers(student, UNSEEN[0])[2].any()
    assert autoencoder.train(survey(0), *arguments) is None


def test_the_full_width_has_the_size_of_vgg16_and_the_papers_operations():
    grid = Grid(8, 8, 352, 4e8)
    with torch.device("meta"):
        encoder, decoder = Encoder(grid, 64, 8, 1), Decoder(grid, 64, 8)
    kernels = [p for p in encoder.blocks.parameters() if p.ndim == 4]
    assert sum(p.numel() for p in kernels) == 14_710_464 - 2 * 64 * 9  # one channel in, not three
    operations = sum(
        2 * layer.weight.numel() * 64 * 352 / 4**depth
        for blocks in (encoder.blocks, decoder.blocks[::-1])
        for depth, block in enumerate(blocks)
        for layer in block
        if isinstance(layer, torch.nn.Conv2d)
    )
    assert operations == pytest.approx(27.4e9, rel=0.01)


def test_the_students_snapshots_have_no_positions_and_some_are_new():
    examples = gather([survey(200)], 1000, CPU)
    before = examples.levels.clone()
    pool = autoencoder.unlabelled(examples, 120, seed=0)
    known = (pool.levels[:, None] == before).all((2, 3)).any(1)
    assert (len(pool), int(known.sum())) == (120, 90)
    assert pool.position_m.isnan().all()
    assert torch.equal(examples.levels, before)


def test_a_survey_past_the_limit_is_thinned_evenly():
    examples = gather([survey(3000), survey(1000)], 400, CPU)
    assert len(examples) == 400
    assert int(examples.station.sum()) == pytest.approx(100, abs=25)
    tap = examples.levels[:, 1].argmax(1)
    assert (tap - (4 + 0.4 * (examples.position_m[:, 0] - 100))).abs().max() < 0.55


def test_a_shared_tcn_learns_both_streets():
    students = tcn.train_shared(TWO_STREETS, TcnSettings(width=16, steps=200, learning_rate=1e-2))
    assert students[1] is None
    assert all(answers(students[station], batch)[0] < 1 for station, batch in UNSEEN.items())


def test_the_strided_tcn_equals_a_dilated_one_and_sees_every_tap():
    with seeded(0):
        encoder = tcn.Encoder(Grid(2, 2, 61, 4e8), 8, 1).eval()
        image = torch.rand(1, 4, 61, requires_grad=True)

    def dilated(layers, lines, dilation):
        padded = functional.pad(lines, (0, 2 * dilation))
        return layers[2](functional.conv1d(padded, layers[1].weight, dilation=dilation))

    lines = torch.cat([image, image.amax(1, keepdim=True) * encoder.clocks], dim=1)
    for level, block in enumerate(encoder.blocks):
        hidden = (dilated(block.first, lines, 2**level) + block.bias.weight[..., None]).relu()
        later = functional.pad(lines[..., 2**level :], (0, 2**level), value=-1e9)
        shortcut = block.shortcut(torch.maximum(lines, later))
        lines = dilated(block.second, hidden, 2**level).relu() + shortcut
    features = encoder(image, torch.tensor([0]))
    torch.testing.assert_close(features, encoder.norm(lines[..., 0]))
    assert torch.autograd.grad(features.sum(), image)[0].abs().sum(1).all()


def test_neighbours_place_a_vehicle_between_survey_points_and_widen_when_they_disagree():
    unseen = street(300, 7)
    mean_m, tight = collect(survey(400).batches()).match(unseen.adcpm).gaussians(Weighting())
    assert np.median(np.linalg.norm(mean_m - unseen.position_m, axis=1)) < 0.2
    twins = collect([street(200, 0), street(200, 1, (0, -1))])
    wide = twins.match(unseen.adcpm).gaussians(Weighting())[1]
    assert np.median(wide[:, 0, 0]) > 100 * np.median(tight[:, 0, 0])
    assert collect(survey(5).batches()) is None
