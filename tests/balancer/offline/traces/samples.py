"""One small crowd, written in many ways."""

from datetime import datetime, timedelta

ROWS = [
    (time, avatar, 1200.25 * avatar - 1500 + time, 7.5 + time)
    for time in range(6)
    for avatar in range(3)
]
EXPECTED = [sorted([x, y] for at, _, x, y in ROWS if at == time) for time in range(6)]
EVENING = datetime(2024, 1, 31, 23, 59, 57)


def table(line="{t},{i},{x},{y}", header="time,id,x,y\n", rows=ROWS, start=EVENING):
    return header + "".join(
        line.format(t=t, i=i, x=x, y=y, ms=t * 1000, d=start + timedelta(seconds=t)) + "\n"
        for t, i, x, y in rows
    )


def seen(trace):
    return [sorted(frame.xy.tolist()) for frame in trace.frames(1.0, 1.0)]
