"""What the plots draw, read back from their axes."""

import io
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import ctxsim
from ctxsim.analyze.plots import lettering
from tests import transcripts
from tests.transcripts import prompt, response, usage


def drawn(result, kind=None):
    ax = Figure((8, 4.4), layout="constrained").add_subplot()
    assert result.plot(kind, ax=ax) is ax
    return ax


def title(ax):
    return " ".join(ax.get_title("left").split())


def marks(ax):
    return dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))


def bar_lengths(ax, axis=0):
    return {
        name: [np.ptp(path.vertices[:, axis]) for path in bars.get_paths()]
        for name, bars in marks(ax).items()
        if bars in ax.collections
    }


def session(folder, starts_s, name="s1", **fields):
    """Each request sends the same 100K tokens, and finds them cached within five minutes."""
    records = []
    for before_s, start_s in zip([-1e6, *starts_s], starts_s, strict=False):
        counts = usage(read=100_000) if start_s - before_s < 300 else usage(written=100_000)
        records += [prompt(start_s), response(start_s + 1, f"{name}-{start_s}", counts)]
    transcripts.write(folder, records, name, **fields)
    return folder


def test_the_sawtooth_has_both_runs_their_compactions_and_both_lines():
    demo = ctxsim.demo()
    ax = drawn(demo)
    found = marks(ax)
    assert title(ax) == "The peak would fall from 233K to 62K, under the price line"
    assert list(found["Recorded"].get_xdata()) == list(range(1, 14))
    assert max(found["Recorded"].get_ydata()) == 232_974
    assert list(found["Replayed"].get_ydata()) == demo.requests["prompt_tokens"].to_list()
    assert list(found["Compaction"].get_xdata()) == [3.5, 6.5, 9.5, 12.5]
    assert found["Trigger, 67K"].get_ydata()[0] == 67_000
    assert found["Price line, 100K"].get_ydata()[0] == 100_000


def test_a_stopped_agent_is_not_drawn_as_a_saving():
    result = ctxsim.replay(ctxsim.demo_trace(), percent=2, subagents=True)
    assert "would stop it after request" in title(drawn(result, "prompt"))
    assert "Replayed (work left undone)" in [t.get_text() for t in drawn(result, "cost").texts]


def test_the_premium_is_counted_once_and_the_parts_add_up_to_the_total():
    demo = ctxsim.demo()
    lengths = bar_lengths(drawn(demo, "cost"))
    assert lengths["Cache read"][0] == pytest.approx(1_358_758 * 0.01 / 1e6)  # at the base rate
    assert lengths["Long-context premium"] == [
        pytest.approx(demo.recorded["long_context_premium_usd"])
    ]
    both_usd = demo.recorded["total_cost_usd"] + demo.simulated["total_cost_usd"]
    assert sum(map(sum, lengths.values())) == pytest.approx(both_usd)


def test_cost_per_day_leaves_a_gap_for_a_day_off(tmp_path):
    ax = drawn(ctxsim.report(session(tmp_path, [0, 600, 2 * 86_400]), timezone="UTC"), "cost")
    assert bar_lengths(ax, axis=1) == {"5m write": pytest.approx([0.75, 0.375])}
    first, second = (path.vertices[0, 0] for path in marks(ax)["5m write"].get_paths())
    assert second - first == pytest.approx(2)


@pytest.mark.parametrize(
    ("starts_s", "finding", "break_even"),
    [
        # 1h adds $0.225 to a write of 100K, and each pause that it outlasts saves $0.345.
        ([0, 600], "With 1 pause of 5 to 60 minutes, 1h costs $0.120 less than 5m", 0.225 / 0.345),
        ([0, 600, 9_000], "1 pause of 5 to 60 minutes, 5m costs $0.105 less", 0.45 / 0.345),
    ],
)
def test_the_break_even_of_the_longer_ttl(tmp_path, starts_s, finding, break_even):
    ax = drawn(ctxsim.report(session(tmp_path, starts_s)), "gaps")
    assert finding in title(ax)
    assert marks(ax)[f"Break-even, {break_even:.1f}"].get_ydata()[0] == pytest.approx(break_even)
    assert sum(bar.get_height() for bar in ax.patches) == len(starts_s) - 1


def test_cost_against_window_gives_what_replay_gives():
    trace = ctxsim.demo_trace().filter(subagents=True)
    sweep = ctxsim.sweep(trace, window="300k,100k,200k", subagent_ttl="5m,1h")
    replays = [ctxsim.replay(trace, window=w, subagent_ttl="5m") for w in ("100k", "200k", "300k")]
    ax = drawn(sweep, "window")
    found = marks(ax)
    costs = [replay.simulated["total_cost_usd"] for replay in replays]
    assert list(found["Subagent TTL 5m"].get_ydata()) == pytest.approx(costs)
    assert found["Range"].get_segments()[0][:, 1] == pytest.approx(replays[0].cost_range_usd)
    assert found["Cheapest"].get_xydata()[0] == pytest.approx([100_000, costs[0]])
    assert [label.get_text() for label in ax.get_xticklabels()] == [
        *("100K\n+4", "200K\n+1", "300K\n0")
    ]
    cells = [text.get_text() for text in drawn(sweep, "heatmap").texts]
    assert (cells[0], cells[2]) == ("$0.054\n-68%", "$0.168\n0")


@pytest.mark.parametrize(
    "options",
    [
        {"ttl": "5m,1h"},
        {"percent": "1,2"},
        {"window": "auto,recorded,100k,200k", "model": "haiku,sonnet", "ttl": "5m,1h"},
        {"idle_compact": "off,100k,200k"},
    ],
)
def test_any_sweep_can_be_drawn(options):
    sweep = ctxsim.sweep(ctxsim.demo_trace(), **options)
    assert all(title(drawn(sweep, kind)) for kind in sweep.plots())


@pytest.mark.parametrize("kind", ["prompt", "cost", "gaps"])
def test_nothing_to_draw_is_said_in_the_title(kind):
    nothing = ctxsim.demo_trace().filter(until="2020-01-01")
    for result in (ctxsim.report(nothing), ctxsim.replay(nothing, window="100k")):
        assert title(drawn(result, kind)).startswith("No ")


def test_global_style_is_left_alone():
    before = dict(mpl.rcParams)
    demo = ctxsim.demo()
    for kind in demo.plots():
        drawn(demo, kind)
    demo.to_html()
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("kind", ["prompt", "cost"])
@pytest.mark.parametrize("project", [r"$\frac{$ and $x_", "long " * 60, "請求書の処理-청구서" * 9])
@pytest.mark.filterwarnings("ignore:No installed font")
def test_odd_names_stay_text_inside_the_figure(tmp_path, project, kind):
    ax = drawn(ctxsim.report(session(tmp_path, [0, 10], gitBranch=project)), kind)
    ax.figure.savefig(io.BytesIO())
    for text in ax.texts:
        assert text.get_window_extent().x1 <= ax.figure.bbox.x1


def test_a_missing_font_gives_one_warning(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(lettering, "_FALLBACKS", ())
    folder = session(tmp_path, [0, 10], cwd="/請求書の処理", gitBranch="청구서")
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        lines = cli("report", folder, "--plot", tmp_path / "a.png").err.splitlines()
    assert [line.split()[0] for line in lines] == ["No", "Wrote"]


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("new/a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_plot_flag(cli, tmp_path, name, start):
    finished = cli("demo", "--json", "--plot", tmp_path / name, "--plot-kind", "cost")
    assert finished.json["verdict"] == "cheaper"
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("flag", ["--plot", "--html"])
def test_a_transcript_named_as_the_file_is_not_overwritten(cli, tmp_path, flag):
    file = session(tmp_path, [0]) / "s1.jsonl"
    before = file.read_bytes()
    finished = cli("report", flag, file)
    assert (finished.code, file.read_bytes()) == (2, before)
    assert "give a file name that ends in" in finished.text


def test_a_file_that_cannot_be_written(cli, tmp_path):
    (tmp_path / "a.png").mkdir()
    finished = cli("demo", "--plot", tmp_path / "a.png")
    assert finished.code == 2
    assert "a.png: cannot write this file" in finished.text


@pytest.mark.parametrize(("stagger_ms", "writers"), [(5_000, 2), (0, 20)])
def test_the_fan_out_shows_who_wrote_the_prefix(stagger_ms, writers):
    """One writer per type; unstaggered, all that start at once: 16 readers and 4 checkers."""
    ax = drawn(ctxsim.synth("fan-out", stagger_ms=stagger_ms))
    lengths = bar_lengths(ax)
    assert (len(lengths["Wrote the prefix"]), len(lengths["Read it"])) == (writers, 44 - writers)
    assert title(ax) == f"Of 44 agents, {writers} wrote the prefix and {44 - writers} read it"


def test_a_figure_is_drawn_as_a_share_of_its_limit():
    check = ctxsim.check(ctxsim.demo_trace(), max_prompt=465_948, max_requests_over_100k=4)
    assert [bar.get_width() for bar in drawn(check).patches] == [2, 0.5]


def test_optimize_marks_its_advice_and_validate_its_errors():
    advice = ctxsim.optimize(ctxsim.demo_trace())
    place = [advice.agents["doc-reader"]["autoCompactWindow"], advice.simulated["total_cost_usd"]]
    assert marks(drawn(advice))["Advised"].get_xydata()[0] == pytest.approx(place)
    validation = ctxsim.validate(ctxsim.demo_trace())
    share = drawn(validation).patches[0].get_width()
    assert share == pytest.approx(1 + validation.cache.cost_error)
