"""Whole programs and whole runs as native code."""

from functools import partial

import pytest
import torch

import pgzoo
from pgzoo import tags
from pgzoo.authoring.checks.tasks import Clock, Recall
from pgzoo.compiler.native import machine
from pgzoo.compiler.native.linking import Segment
from pgzoo.compiler.native.lowering import RULES
from pgzoo.compiler.native.threads import Pace
from pgzoo.discovery.registration import loading_plugin
from pgzoo.training import compilation, other_sizes
from tests.compiler.native.harness import assert_as_torch, build, with_gradients
from tests.compiler.native.random_programs import try_program
from tests.helpers import RECIPES, metric_rows, notices_in, quick, trainer_for
from tests.training.test_resume import Crash, crash_after


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program_does_what_torch_does(seed):
    try_program(seed)


@pytest.mark.parametrize("algo", RECIPES)
def test_every_recipes_steps_are_one_checked_native_call(algo):
    job = pgzoo.Job(trainer_for(algo).plan)
    job.prepare(lambda event: None)
    fast, spare = job.fast, compilation.spare_learner(job.plan)
    assert not fast.notices
    for record in filter(None, (*fast.updates, fast.begin)):
        assert [type(call) for call in record.step(spare, machine.this_machine()).calls] == [
            Segment
        ]
    assert bool(fast.begin) == (algo in ("ppo", "trpo", "pqn"))


def test_a_second_run_builds_nothing_again():
    quick(hidden=11)
    built = len(machine.this_machine().compiled)
    quick(hidden=11, seed=1, lr=0.5, gamma=0.7)
    assert len(machine.this_machine().compiled) == built


def test_where_no_code_can_be_built_a_run_goes_on_traced(monkeypatch):
    events = []
    for module in (machine, compilation):
        monkeypatch.setattr(module, "this_machine", lambda: "memory may not be executed")
    result = quick("sac", callbacks=events.append)
    assert notices_in(events) == ["Running traced, which is slower: memory may not be executed."]
    assert result.weights_sha256 == quick("sac", compile="off").weights_sha256


def test_native_code_that_is_wrong_is_not_trusted(monkeypatch):
    events = []
    monkeypatch.setitem(RULES, "tanh_backward", RULES["sigmoid_backward"])
    assert quick(callbacks=events.append).updates
    assert "did not agree" in notices_in(events)[0]


@pytest.mark.parametrize("algo", ["ppo", "trpo", "reinforce", "reinforce-baseline"])
def test_a_resume_is_exact_across_the_switch_to_native_code(algo, monkeypatch):
    monkeypatch.setattr(compilation, "ROLLOUTS_WORTH_RECORDING", 1)
    monkeypatch.setattr(other_sizes, "UPDATES_BEFORE_RECORDING", 5)
    run = partial(quick, algo, Clock, steps=900, **{"cg_steps": 2} if algo == "trpo" else {})
    whole = run()
    for stop in (100, 600):
        with pytest.raises(Crash):
            run(out=f"{stop}", checkpoint_every=0, callbacks=crash_after(stop))
        assert pgzoo.resume(f"{stop}", env=Clock).weights_sha256 == whole.weights_sha256
        assert metric_rows(f"{stop}") == metric_rows(whole.run_dir)


def careless(rollout, value, next_value):
    return rollout.reward - rollout.reward.mean(), rollout.reward


@pytest.mark.parametrize(
    ("settings", "pads"),
    [
        *[({"baseline": name}, True) for name in ("none", "mean", "value", "group")],
        ({"standardize": True, "entropy": 0.1, "network": "lstm", "lstm_size": 5}, True),
        ({"advantage": "careless"}, False),
    ],
)
def test_episodes_are_padded_only_where_that_changes_nothing(settings, pads, monkeypatch):
    monkeypatch.setattr(other_sizes, "UPDATES_BEFORE_RECORDING", 1)
    with loading_plugin():
        pgzoo.register("advantage", "careless", requires=[tags.WHOLE_EPISODES])(careless)
        make = partial(
            trainer_for, "reinforce", Clock, optimizer="sgd", lr=0.1, hidden=8, **settings
        )
        native, plain = make(prepared=True), make()
        for _ in range(12):
            batch = next(native.feed.batches(native.collector))
            plain.learner.load_named_state(native.learner.named_state())
            native._steps.update(batch, batch)
            plain.learner(batch)
            torch.testing.assert_close(native.learner.named_state(), plain.learner.named_state())
    sizes = native._steps.other_sizes
    assert sizes._pads == pads and any(sizes._steps.values())


def test_a_long_evaluation_turns_native_and_scores_the_same():
    run = quick("ppo", "Pendulum-v1", envs=2, eval_episodes=8, out="native")
    config = run.run_dir / "config.toml"
    config.write_text(config.read_text().replace("trace = true", "trace = false"))
    plain = pgzoo.evaluate("native", 8).returns
    assert plain[:4] == run.eval_returns[:4] and plain == pytest.approx(run.eval_returns, rel=1e-3)


def test_a_scripts_part_learns_as_native_code_in_workers():
    with loading_plugin():

        @pgzoo.register("advantage", "mine")
        def mine(rollout, value, next_value):
            target = rollout.reward + next_value * ~rollout.terminated
            return target - value, target

        result = quick(
            "a3c", Recall, advantage="mine", compile="on", steps=8000, lr=0.02, eval_episodes=30
        )
    assert result.eval_return > 0.9


@pytest.fixture
def three_threads():
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


def test_large_kernels_and_convolutions_are_the_same_on_any_number_of_threads(three_threads):
    def layers(images, filters, weight):
        maps = torch.conv2d(images, filters, weight[0, :16], padding=1).relu()
        return (maps.reshape(-1, 203) @ weight).tanh()

    inputs = torch.randn(10**6), torch.randn(13, 9, 29, 28), torch.randn(16, 9, 3, 3) / 9
    inputs += (torch.randn(203, 70) / 14,)
    assert_as_torch(with_gradients(layers), *inputs, rtol=1e-3, atol=2e-3)
    step, outcomes = build(with_gradients(layers), inputs, 16), []
    for threads in (3, 1, 2):
        step.pace.threads.value = threads
        step.calls[0]()
        outcomes.append([each.clone() for each in step.outputs.values()])
    torch.testing.assert_close(outcomes[1:], outcomes[:-1], rtol=0, atol=0)


def test_threads_are_dropped_while_they_are_slower(monkeypatch):
    pace, clock, used = Pace(2), [0.0], []
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])

    def step(with_two):
        used.append(pace.threads.value)
        clock[0] += with_two if used[-1] == 2 else 0.1

    for seconds, best in ((0.05, 2), (0.9, 1), (0.05, 2)):
        for _ in range(200):
            pace.run(partial(step, seconds))
        assert used[-100:].count(best) >= 97


@pytest.mark.parametrize("rows", [2, 7, 13])
def test_a_few_rows_times_a_large_weight(rows):
    inputs = torch.randn(rows, 257), torch.randn(301, 257) / 16, torch.randn(301)
    assert_as_torch(torch.nn.functional.linear, *inputs, rtol=1e-4, atol=1e-4)
