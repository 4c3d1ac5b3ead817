"""Sending only the events that a rule reads changes no answer. An iterator is sent whole."""

import random
from functools import partial

import sidelog

BOUNDARY = {"content": sidelog.SIDE_BOUNDARY_PREFIX}
EVENTS = [
    ("turn/start", {"turn": 1}),
    ("turn/end", {}),
    ("step/start", {"step": 2}),
    ("step/end", {}),
    ("user/message", {"content": "Why?"}),
    ("user/message", BOUNDARY),
    ("assistant/chunk", {"chunk": {"type": "text-delta", "index": 0, "text": "So"}}),
    ("tool/call", {"callId": "a", "name": "f"}),
    ("tool/result", {"message": {"source": {"callId": "a"}}}),
    ("agent/inbox/spliced", {"target": "next-turn", "inserted": [{}]}),
    ("agent/inbox/spliced", {"target": "next-turn", "removedCount": 1}),
    ("session/end-seed", {}),
    ("session/end-seed", {"inherited": True}),
    ("subagent/descriptor", {}),
    ("agent-preset/selected", {"agentPreset": "coder"}),
    ("agent-preset/selected", {}),
]
OF_EVENTS = [
    sidelog.fork_events,
    sidelog.open_turn_snapshot,
    sidelog.boundary_delivered,
    sidelog.thread_own_log_events,
    sidelog.thread_history,
    partial(sidelog.resolve_preset_id, {}),
    *[partial(sidelog.has_dangling_tool_call, turn_start=start) for start in (-5, -1, 3, 99)],
]
OF_ENTRIES = [sidelog.thread_own_events, sidelog.thread_has_completed_turn, sidelog.thread_trailing_pending]


def test_a_list_gets_the_answers_of_all_its_events():
    chance = random.Random(18)
    for _ in range(500):
        picks = enumerate(chance.choices(EVENTS, k=chance.randrange(20)))
        events = [{"type": kind, "seq": seq, "time": seq * 7, "data": data} for seq, (kind, data) in picks]
        entries = [{"event": event} for event in events]
        for functions, items in (OF_EVENTS, events), (OF_ENTRIES, entries):
            for function in functions:
                assert function(items) == function(iter(items)), (function, items)


def test_an_event_that_no_rule_reads_is_not_converted(sample, events):
    events[1] = {"type": "other", "data": object()}
    assert sidelog.fork_events(events) == sidelog.Log(sample).fork()
    assert not sidelog.boundary_delivered(events)
