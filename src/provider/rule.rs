//! The rules that providers hold a request to, and what a repair does about each.
//!
//! The code has their names. Results have their codes, which hosts match on, so a code never changes its meaning. A
//! code's letter says where the rule applies: C everywhere, T to tools, O in Chat Completions, A in Messages, R in
//! Responses, G in Gemini, and P under a profile. S marks what only a side request changes. `docs/request-rules.md`
//! lists them for users.

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($(#[$doc])* $name,)*
        }

        impl Rule {
            pub fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }
        }
    };
}

rules! {
    /// No string holds half of a surrogate pair. Repair: U+FFFD takes its place.
    WholeCharacters = "C1",
    /// There is a message. Repair: none: `BAD_INPUT`.
    HasMessage = "C2",
    /// A message has no field of a log or of another provider, such as `source`. Under a profile: Nor `isError` or
    /// `is_error`, in Chat Completions. Repair: the field is removed.
    NoForeignFields = "C3",
    /// A call is whole. Repair: it is left out.
    WholeCall = "C4",
    /// A tool's name is legal. Repair: other characters become `_`, with a hash if that name is taken. Its calls and
    /// `tool_choice` follow.
    LegalToolName = "T1",
    /// A name is declared once in its namespace. Repair: the first declaration stays.
    UniqueToolName = "T2",
    /// A schema has the type `object`, in lower case, and has nothing that its API refuses. Repair: it is loosened: a
    /// union becomes one object with all its properties, another type goes under `input`, an array may hold anything,
    /// and an illegal property goes. `strict` goes too.
    ObjectSchema = "T3",
    /// The tools are within the limit. Repair: those that were called stay, then the first. The repair names the
    /// others.
    ToolLimit = "T4",
    /// Every call gets a `tool` message before any other role. Repair: a result says the outcome is unknown; other
    /// messages move after the results.
    ChatCallAnswered = "O1",
    /// No `tool` message lacks its call in the preceding assistant message. Repair: it becomes user text.
    ChatResultHasCall = "O2",
    /// A call has one result, and its id is unique in its message. Repair: the first result is kept; the later call is
    /// renamed.
    ChatUniqueCallId = "O3",
    /// `tool_calls` is not `[]`. Repair: the key is removed.
    NoEmptyCallList = "O4",
    /// An assistant message has content, calls, audio or a refusal. Repair: it is removed.
    AssistantHasContent = "O5",
    /// A call id has 1 to 40 characters, unless it carries a Gemini signature. Repair: call and result get a hashed id.
    ChatCallIdLength = "O6",
    /// A call of a tool that is not declared has a legal name, in any provider's request. Repair: as for
    /// [`Self::LegalToolName`].
    LegalUndeclaredName = "O7",
    /// `arguments` is a string. Repair: it is written as one, `{}` if absent.
    ArgumentsAreString = "O8",
    /// A result holds only text. Repair: other parts move to a user message after the results.
    TextOnlyResult = "O9",
    /// A message has `content`. Under a profile: No text is empty. Repair: the part or message is removed; a result
    /// becomes `(no output)`.
    ChatHasContent = "O10",
    /// The next message answers each `tool_use`. Repair: a result says the outcome is unknown.
    ToolUseAnswered = "A1",
    /// Results come first in that message. Repair: they move to the front.
    ResultsFirst = "A2",
    /// A result answers the message before it, a call that is still `running`, or a `thread`. Repair: it becomes text.
    ResultHasToolUse = "A3",
    /// Call ids are unique in the request, with one result each. Repair: the later call is renamed; the first result is
    /// kept.
    UniqueToolUseId = "A4",
    /// An id matches `[a-zA-Z0-9_-]{1,128}`. Repair: call and result get a hashed id.
    LegalToolUseId = "A5",
    /// `input` is an object. Repair: a string that holds one is parsed; anything else is wrapped as `{"input": …}`.
    InputIsObject = "A6",
    /// No text follows the last call, unless thinking lies between. Only a profile adds this. Repair: the text moves
    /// before the calls.
    NoTextAfterCall = "A7",
    /// No text block is blank; U+200B is blank. White space beside calls is accepted. Repair: the block is removed.
    NoBlankText = "A8",
    /// No message is empty, unless another member is its point. Repair: it is removed.
    NoEmptyMessage = "A9",
    /// A failed result is text, and not empty. Repair: a note takes its place.
    FailedResultHasText = "A10",
    /// Thinking goes back unchanged. Repair: thinking that [`Self::WholeCharacters`] would change is removed.
    ThinkingUnchanged = "A11",
    /// Thinking has its signature. Repair: it is removed.
    ThinkingSigned = "A12",
    /// Nothing before signed thinking has changed (newer models). Repair: thinking after any repair is removed.
    /// `check_request` cannot see this rule broken.
    SignedPrefixUnchanged = "A13",
    /// With thinking enabled, an unfinished tool loop has its thinking. Repair: `thinking` is removed from the request.
    ToolLoopHasThinking = "A14",
    /// Thinking is never the last block. Under a profile: It opens its message. Repair: that thinking is removed.
    ThinkingNotLast = "A15",
    /// A server tool's call and result stay together, once the turn is over. Repair: the lone block is removed.
    ServerToolPaired = "A16",
    /// The last message is the user's, unless a server tool paused the turn. Only a profile adds this. Repair: a user
    /// message `Continue.` is added, so do not repair a deliberate prefill.
    EndsWithUser = "A17",
    /// A prefill does not end in white space. Repair: it is trimmed.
    PrefillTrimmed = "A18",
    /// No message has the role `system`. Only a profile adds this. Repair: it becomes user text.
    NoSystemRole = "A19",
    /// At most four `cache_control` marks and 100,000 messages. Repair: the first four marks stay. Too many messages
    /// are `TOO_LARGE`.
    MessagesLimits = "A20",
    /// The first message is the user's, in any provider's request. Only a profile adds this. Repair: one is added.
    StartsWithUser = "A21",
    /// A `tool_reference` names a declared tool. Repair: the reference is removed.
    ToolReferenceDeclared = "A22",
    /// A `clear_thinking_*` edit needs `thinking`, whose budget fits a limit that the caller sets. Repair: the edit, or
    /// `thinking`, is removed.
    ThinkingFitsSettings = "A23",
    /// A call that the client answers has an output, unless it is `async`. Repair: one of its kind says the outcome is
    /// unknown. An approval is declined. A `computer_call`, whose output is a picture, becomes text.
    CallHasOutput = "R1",
    /// An output has its call, unless the server may hold that. Repair: it becomes user text.
    OutputHasCall = "R2",
    /// Reasoning has the item that followed it. Repair: the reasoning is removed.
    ReasoningHasItem = "R4",
    /// An item with an id has its reasoning. Repair: the id is removed.
    ItemHasReasoning = "R5",
    /// Reasoning has a `summary`. Repair: it gets an empty one.
    ReasoningHasSummary = "R6",
    /// With `store: false`, reasoning has its encrypted content. Repair: the reasoning is removed.
    ReasoningEncrypted = "R8",
    /// An item's id is unique. Repair: the id is removed.
    UniqueItemId = "R11",
    /// A `call_id` is a string of 1 to 64 characters. Repair: call and output get a hashed id.
    ResponsesCallIdLength = "R12",
    /// An item's id matches `[a-zA-Z0-9_-]+`. Repair: the id is removed.
    LegalItemId = "R13",
    /// Each call has a response. Repair: one says the outcome is unknown.
    CallHasResponse = "G1",
    /// The responses are objects in one content, in the order of the calls, with their names and ids. Repair: they are
    /// made so.
    ResponsesMatchCalls = "G2",
    /// A content with calls follows one of the user's. Repair: the model's contents are joined, or a user's is added.
    CallsFollowUser = "G3",
    /// A response follows its call. Repair: it becomes text.
    ResponseFollowsCall = "G4",
    /// No text or file follows the responses in their content. Repair: it gets a content of its own.
    NothingAfterResponses = "G5",
    /// The last content is the user's. Repair: `Continue.` is added.
    LastContentIsUsers = "G6",
    /// In the open turn, each step's first call has a `thoughtSignature`. Only a profile adds this. Repair: it gets
    /// Google's stand-in for one.
    CallSigned = "G7",
    /// No part or content is empty. Repair: it is removed.
    NoEmptyPart = "G10",
    /// A user message follows only an assistant message without calls. Only a profile adds this. Repair: neighbours of
    /// one role are joined, or a short message goes between.
    AlternateRoles = "P1",
    /// There is one system message, first. Only a profile adds this. Repair: leading ones are joined; a later one
    /// becomes user text.
    OneSystemMessage = "P2",
    /// `arguments` is JSON. Only a profile adds this. Repair: it is wrapped as `{"input": …}`.
    ArgumentsAreJson = "P3",
    /// A call id is nine letters and digits. Only a profile adds this. Repair: call and result get a hashed id.
    NineCharacterCallId = "P4",
    /// A message with calls has `reasoning_content`. Only a profile adds this. Repair: it is added.
    CallsHaveReasoning = "P5",
    /// A tool that was called is declared. Only a profile adds this. Repair: it is declared by name. If there were no
    /// tools, calls are forbidden.
    CalledToolDeclared = "P6",
    /// A side request has no calls or results, unless the parent shows that the server takes ones like them. Gemma 2's
    /// template refuses results, Llama 3.1's parallel calls and Mistral's most ids; others hide them from the model.
    /// Only a profile adds this. Repair: they are rendered as text.
    CallsAsText = "P7",
    /// Removed what acts on the parent or can be used once: Anthropic's `thread`, `compaction`,
    /// `fallback_credit_token`, `resumption`, and a `container` whose code waits for a result; a `compaction_trigger`
    /// in Responses; Gemini's `continuationToken`.
    SingleUseRemoved = "S1",
    /// Removed what would keep the model from answering in words, such as a response format, or forbade calls.
    AnswerInWords = "S2",
    /// Shortened a result to fit `budget`.
    ResultShortened = "S3",
    /// Left messages out to fit `budget`.
    MessagesLeftOut = "S4",
    /// Noted that `live` lacks the start of the reply.
    ReplyStartMissing = "S5",
    /// Left out a reply whose stream ended in an error.
    FailedReplyLeftOut = "S6",
    /// Removed `stream_options`, since `base` turned `stream` off.
    StreamOptionsRemoved = "S7",
    /// Added a short assistant message, since Anthropic takes no user message straight after a system message.
    AssistantAfterSystem = "S8",
}
