"""The shapes of arguments and results. Keys are spelt as in the JSON, so a result can be sent on as it is."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NotRequired, TypedDict

# Arguments. Bytes are JSON text, which goes to the library unparsed.
Object = Mapping[str, Any] | bytes
Objects = Iterable[Mapping[str, Any]] | bytes

Provider = Literal["openai", "anthropic", "openai-responses", "gemini"]
Profile = Literal["standard", "template", "mistral", "deepseek", "kimi", "bedrock", "portable"]
LogFormat = Literal[
    "dsh", "claude-code", "codex", "acp", "pi", "gemini-cli", "opencode", "copilot", "qwen-code", "wire", "thread"
]
Agent = Literal["claude-code", "codex", "pi", "opencode", "copilot", "qwen-code"]
ViewKind = Literal["transcript", "web", "history", "ag-ui", "ai-sdk", "blocks"]
SseKind = Literal["web", "ag-ui", "ai-sdk"]
Outcome = Literal["completed", "max-tokens", "blocked", "paused", "cut-off", "interrupted", "error"]
TurnOutcome = Literal["completed", "error", "interrupted"]
RecordKind = Literal[
    "user", "userPrompt", "assistant", "tool", "toolResult", "interactionCreated", "interactionResolved", "editMarker"
]


class Capabilities(TypedDict):
    providers: list[Provider]
    profiles: list[Profile]
    agents: list[Agent]
    formats: list[LogFormat]
    views: list[ViewKind]


# Events belong to the host and pass through whole, so their keys are open.
Event = dict[str, Any]

# Side threads


class Inheritance(TypedDict):
    seed: list[Event]
    snapshot: str | None


class SideThreadRow(TypedDict):
    id: str
    title: str
    running: bool


class LiveChunk(TypedDict):
    attemptId: str
    turn: int
    step: int
    index: int
    time: int
    chunk: dict[str, Any]


# Logs


SessionState = Literal["working", "waiting", "idle", "ended", "unknown"]


class Session(TypedDict):
    format: LogFormat
    id: str
    title: str | None
    cwd: str | None
    running: bool
    state: SessionState
    kind: Literal["main", "side", "empty", "unused-fork", "sub-agent"]
    default: bool
    lastActive: int
    path: str


class SubAgent(TypedDict):
    id: str
    path: str
    callId: str | None
    task: str | None
    state: SessionState
    progress: str | None


class SessionStatus(TypedDict):
    state: SessionState
    detail: str | None
    id: str | None
    successor: Session | None
    subAgents: list[SubAgent]


class SessionList(TypedDict):
    sessions: list[Session]
    warnings: list[str]


class LogGrowth(TypedDict):
    events: int
    kept: int


class ThreadParent(TypedDict):
    format: LogFormat | None
    id: str | None
    path: str | None
    cwd: str | None


class ThreadInfo(TypedDict):
    id: str
    title: str
    path: str | None
    parent: ThreadParent
    route: Any


class LogInfo(TypedDict):
    format: LogFormat
    header: dict[str, Any] | None
    events: int
    openTurn: int | None
    ownFrom: int
    boundaryDelivered: bool
    warnings: list[str]
    busy: NotRequired[bool]
    skippedBytes: NotRequired[int]
    thread: NotRequired[ThreadInfo]


class LogLines(TypedDict):
    lines: int
    data: bytes


class FilePlace(TypedDict):
    path: str
    threads: str


class RedisPlace(TypedDict):
    stream: str
    lease: str
    threads: str
    leaseMs: int
    script: str


class Fork(TypedDict):
    keep: int
    append: list[Event]
    snapshot: str | None


class Cut(TypedDict):
    budget: int
    tokens: int
    shortened: int
    leftOut: int


# `import` is a keyword, so it cannot be written as a class's member.
SavedChild = TypedDict(
    "SavedChild",
    {
        "id": str,
        "path": str,
        "cwd": str,
        "command": list[str],
        "import": NotRequired[list[str]],
        "cut": NotRequired[Cut],
    },
)


class Sse(TypedDict):
    frames: str
    next: str
    ended: bool
    stale: bool
    more: NotRequired[bool]
    waitMs: NotRequired[int]


_Rewound = TypedDict("_Rewound", {"from": int}, total=False)


class LogView(_Rewound):
    items: list[Event]
    next: int


# Provider requests


class Problem(TypedDict):
    rule: str
    index: int | None
    message: str


class RepairedRequest(TypedDict):
    request: dict[str, Any]
    repairs: list[Problem]


class QuestionOptions(TypedDict, total=False):
    boundary_prompt: str | None
    profile: Profile | None
    base: Object | None
    max_tokens: int | None
    use_tools: bool | None
    budget: int | None


class WireExchange(TypedDict):
    exchange: int | None
    provider: Provider | None
    kept: int
    stopped: NotRequired[bool]


class WireReply(LogGrowth):
    outcome: NotRequired[Outcome]
    stopReason: NotRequired[str]


class SideRequest(RepairedRequest):
    kept: int
    tokens: int
    profile: Profile
    skipped: int


class LogSideRequest(SideRequest):
    provider: Provider
    model: str | None
    headers: dict[str, str]
    missing: list[str]
    exchange: NotRequired[int]
    server: str | None
    atMaker: bool


class _StreamState(TypedDict):
    complete: bool
    usage: dict[str, Any] | None
    stopReason: str | None
    skipped: int


class AccumulatedStream(_StreamState):
    message: dict[str, Any] | None


class AccumulatedItems(_StreamState):
    """A reply of the Responses API is a list of items."""

    message: list[dict[str, Any]] | None


# Threads that are kept

Tools = Mapping[str, Callable[..., object]]


class AskOptions(QuestionOptions, total=False):
    tools: Tools | None
    max_steps: int | None
    catch_up: bool
    url: str | None
    headers: Mapping[str, str] | None
    provider: Provider | None


class Post(TypedDict):
    """Post `body` to a base URL, such as `makerUrl`, plus `path`, with `headers` and `keyHeader: keyPrefix + key`."""

    done: Literal[False]
    body: bytes
    exchange: int
    provider: Provider
    model: str | None
    makerUrl: str
    path: str | None
    keyHeader: str
    keyPrefix: str
    headers: dict[str, str]
    profile: Profile
    tokens: int
    missing: list[str]
    repairs: list[Problem]
    server: str | None
    atMaker: bool
    parentExchange: NotRequired[int]


class ThreadCall(TypedDict):
    id: str
    name: str
    arguments: dict[str, Any]


class ThreadRead(TypedDict):
    text: str
    calls: NotRequired[list[ThreadCall]]


class CallResult(TypedDict):
    content: str
    isError: NotRequired[bool]


class ThreadDone(TypedDict):
    done: Literal[True]
    reason: Literal["server-error", "blocked", "cut-off", "interrupted", "no-text"] | None
    message: str | None
    status: NotRequired[int]
    stopReason: NotRequired[str]
    outcome: Outcome


class SavedThread(ThreadInfo):
    questions: int
    lastActive: int


class ThreadList(TypedDict):
    threads: list[SavedThread]
    warnings: list[str]


class DeletedThread(TypedDict):
    id: str
    path: str


# Display

TranscriptRole = Literal["assistant", "user", "system", "tool"]


class ToolResult(TypedDict):
    ok: bool
    offset: int
    content: NotRequired[str]
    output: NotRequired[str]
    diff: NotRequired[str]
    running: NotRequired[bool]


class DerivedTool(TypedDict):
    name: str
    offset: int
    callId: NotRequired[str]
    args: NotRequired[Any]
    headline: NotRequired[str]
    result: NotRequired[ToolResult]


class PermissionOption(TypedDict):
    optionId: str
    name: str
    kind: Literal["allow-once", "allow-always", "reject-once", "reject-always"]


class PermissionResolution(TypedDict):
    allowed: bool
    optionId: str
    offset: int
    by: NotRequired[Literal["operator", "auto"]]


class DerivedPermission(TypedDict):
    callId: str
    policy: Literal["escalate", "yolo"]
    options: list[PermissionOption]
    offset: int
    toolName: NotRequired[str]
    title: NotRequired[str]
    reason: NotRequired[str]
    resolved: NotRequired[PermissionResolution]


class _Span(TypedDict):
    id: str
    startOffset: int
    endOffset: int


class DisplayTextBlock(_Span):
    """A lean display leaves `text` out of `changed` when the change has a `delta`."""

    kind: Literal["text"]
    role: TranscriptRole
    messageId: NotRequired[str]
    text: NotRequired[str]
    complete: bool


class DisplayToolBlock(_Span):
    kind: Literal["tool"]
    tool: DerivedTool


class DisplayPermissionBlock(_Span):
    kind: Literal["permission"]
    permission: DerivedPermission


class DisplayGapBlock(TypedDict):
    kind: Literal["gap"]
    id: str
    beforeOffset: NotRequired[int]


DisplayBlock = DisplayTextBlock | DisplayToolBlock | DisplayPermissionBlock | DisplayGapBlock


class DisplayApplyResult(TypedDict):
    appended: bool
    changed: NotRequired[DisplayBlock]
    delta: NotRequired[str]
    closed: NotRequired[DisplayTextBlock]
    anchored: NotRequired[DisplayGapBlock]
    alsoAnchored: NotRequired[list[DisplayGapBlock]]


class DerivedMessage(TypedDict):
    role: TranscriptRole
    text: str
    offset: int


class _Groups(TypedDict):
    messages: list[DerivedMessage]
    tools: list[DerivedTool]
    permissions: list[DerivedPermission]


class DerivedTurn(_Groups):
    index: float
    startOffset: int
    steps: int


class DerivedView(_Groups):
    turns: list[DerivedTurn]
    rawChunkCount: int
    rawByteLength: int
    lifecycle: Literal["open", "completed", "exited"]
    eventCount: int


# Replay


class Backlog(TypedDict):
    events: list[Event]
    firstSeq: int
    lastSeq: int
    missed: int
    stale: bool


class BusInfo(TypedDict):
    length: int
    lastSeq: int
    watchers: int


# History


class SessionHistory(TypedDict):
    sessionId: str
    events: list[Event]
    committedSourceIds: list[str]


class RemovedMessage(TypedDict):
    text: str
    ts: NotRequired[str]
    attachments: NotRequired[list[dict[str, Any]]]


class SkippedLine(TypedDict):
    line: int
    offset: int
    bytes: int
    reason: str


class StoredSession(TypedDict):
    sessionId: str | None
    title: str | None
    modifiedAt: str | None
    bytes: int | None
    file: str
    error: NotRequired[str]
