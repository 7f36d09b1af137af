# SPDX-License-Identifier: GPL-2.0
"""What gpu-pmu timeline writes."""

import collections
import json
import re
import signal

from .case import read

SVG = "{http://www.w3.org/2000/svg}"


# Times are in nanoseconds.
Slice = collections.namedtuple("Slice", "name begin end args arrow")


def is_recording(pid):
    """The tool catches SIGINT once all of its events are open."""
    caught = re.search(r"SigCgt:\s*(\w+)", read(f"/proc/{pid}/status"))[1]
    return int(caught, 16) & 1 << signal.SIGINT - 1


def _names(events, kind, key):
    return {event[key]: event["args"]["name"] for event in events
            if (event["ph"], event["name"]) == ("M", kind)}


def parse_slices(text):
    """Returns lists of Slices in order, by process and track, with times rounded as Perfetto does.

    No two on a thread's track may overlap. Asynchronous ones, whose name is their track's, may.
    """
    events = json.loads(text)["traceEvents"]
    titles, threads = _names(events, "process_name", "pid"), _names(events, "thread_name", "tid")
    tracks, begun = collections.defaultdict(dict), {}
    for event in sorted((event for event in events if event["ph"] in "Xbe"),
                        key=lambda event: (event["ts"], event.get("dur", 0))):
        time, own = round(event["ts"] * 1000), tracks[titles[event["pid"]]]
        if event["ph"] == "X":
            track = own.setdefault(threads[event["tid"]], [])
            assert not track or track[-1].end <= time, (track[-1], event)
            track.append(Slice(event["name"], time, time + round(event["dur"] * 1000),
                               event["args"], event.get("bind_id")))
        elif event["ph"] == "b":
            assert begun.setdefault(event["id2"]["local"], event) is event, event
        else:
            first = begun.pop(event["id2"]["local"])
            own.setdefault(event["name"], []).append(Slice(
                first["name"], round(first["ts"] * 1000), time, {}, first.get("bind_id")))
    assert not begun, begun
    return dict(tracks)


def parse_trace(text):
    """Returns lists of (seconds, value), by process and by the name that Perfetto gives them."""
    events = json.loads(text)["traceEvents"]
    titles = _names(events, "process_name", "pid")
    tracks = {title: collections.defaultdict(list) for title in titles.values()}
    for event in events:
        if event["ph"] == "C":
            (unit, value), = event["args"].items()
            track = tracks[titles[event["pid"]]][f"{event['name']} {unit}"]
            track.append((event["ts"] / 1e6, value))
    return tracks


def integral(points):
    return sum(value * (end - begin) for (begin, value), (end, _) in zip(points, points[1:]))


def gaps(tracks):
    """Returns for how many seconds there was no figure, between the first and the last."""
    flags = tracks["measured flag"]
    return flags[-1][0] - flags[0][0] - integral(flags)


def peak(points):
    return max(value for _, value in points)
