"""The README's chart: for each headline job, the times of the crate and of its fastest peer."""

from html import escape
from pathlib import Path

from peers.report import format_duration, format_ratio
from peers.rows import RowResult

CHART = Path("docs/performance.svg")
WIDTH, TOP, ROW_HEIGHT = 820, 64, 44
LEFT, MAX_BAR_LENGTH, BAR_HEIGHT = 290, 290, 13
LSI_COLOR, PEER_COLOR, TEXT_COLOR, MUTED_COLOR = "#1f6feb", "#b6bec8", "#1f2328", "#59636e"


def draw_text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(content)}</text>'


def draw_bar(y: int, fraction: float, color: str, label: str, label_color: str) -> list[str]:
    length = max(fraction * MAX_BAR_LENGTH, 1)
    return [
        f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR_HEIGHT}" fill="{color}"/>',
        draw_text(LEFT + length + 6, y + 11, label, f'font-size="12" fill="{label_color}"'),
    ]


def draw_svg(row_results: list[RowResult]) -> str:
    height = TOP + ROW_HEIGHT * len(row_results) + 4
    title = "Time taken by lsi and by the fastest other library tried"
    shapes = [
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        draw_text(16, 26, title, 'font-size="16" font-weight="bold"'),
        draw_text(
            16, 45, "Shorter is better. Each job has its own scale.", f'fill="{MUTED_COLOR}"'
        ),
        draw_text(WIDTH - 16, 45, "speed-up", f'fill="{MUTED_COLOR}" text-anchor="end"'),
    ]
    for index, row_result in enumerate(row_results):
        y, lsi, peer = TOP + ROW_HEIGHT * index, row_result.first, row_result.fastest_peer()
        assert peer
        max_seconds = max(lsi.seconds, peer.seconds)
        job, detail = f"{row_result.chart}, {row_result.instruction_set}".split(": ")
        shapes += [
            draw_text(16, y + 11, job),
            draw_text(16, y + 26, detail, f'font-size="12" fill="{MUTED_COLOR}"'),
            *draw_bar(
                y,
                lsi.seconds / max_seconds,
                LSI_COLOR,
                f"{format_duration(lsi.seconds)} lsi",
                LSI_COLOR,
            ),
            *draw_bar(
                y + 15,
                peer.seconds / max_seconds,
                PEER_COLOR,
                f"{format_duration(peer.seconds)} {peer.side}",
                MUTED_COLOR,
            ),
            draw_text(
                WIDTH - 16,
                y + 20,
                format_ratio(peer.seconds / lsi.seconds),
                'font-size="16" font-weight="bold" text-anchor="end"',
            ),
        ]
    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{TEXT_COLOR}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {style}>', *shapes, "</svg>\n"]
    )
