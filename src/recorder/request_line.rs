//! The `request` line of a wire log, which holds only what differs from the request before it.
//!
//! Each request repeats the whole history, so logging bodies whole would grow with the square of a conversation's
//! length. Repeated messages become `[from, to]` ranges, and repeated members are named in `same`.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;
use std::ops::Range;

use crate::clock;
use crate::format::wire::session::{Exchange, Session};
use crate::json::{Json, JsonBuf, Obj, object, to_size};
use crate::log::Source;
use crate::provider::Dialect;

/// A shorter member is written again, since naming it would save nothing.
const MIN_SHARED_BYTES: usize = 64;

/// A member's name, and its value on one line.
type Member<'a> = (Cow<'a, str>, Cow<'a, str>);

/// `None` if `body` holds no conversation. With `withheld`, credentials have been taken out of it.
pub fn request_line(
    session: &Session,
    source: &Source,
    dialect: &dyn Dialect,
    body: Json<'_>,
    streams: bool,
    withheld: bool,
) -> Option<JsonBuf> {
    let list = dialect.vocabulary().list;
    let mut members: Vec<Member> =
        body.entries().into_iter().map(|(key, it)| (key.str().unwrap_or_default(), it.one_line())).collect();
    let listed = members.iter_mut().find(|(key, value)| key == list && value.starts_with('['));
    let listed = listed.map(|(_, value)| mem::replace(value, "null".into()));
    let settings = JsonBuf::of(Obj(members.iter().map(|(key, it)| (key, Json::trusted(it))).collect::<Vec<_>>()));
    let continuation = dialect.continuation(settings.json());
    if !members.iter().any(|(key, _)| key == list) && continuation.is_none() {
        return None;
    }
    let mut messages = listed.as_deref().map(|listed| Json::trusted(listed).items());
    let before = session.exchange.as_ref().filter(|before| before.dialect.name() == dialect.name());

    // A history that can be continued only once is written out, so that the request stands alone.
    let mut resumed = None;
    if let (Some(before), Some(messages), Some(continuation)) = (before, &mut messages, continuation)
        && let Some(single_use) = continuation.single_use
        && let Some(history) = held_history(source, before, continuation.of)
    {
        resumed = Some(object! { "of": continuation.of, "held": history.len() });
        messages.splice(..0, history);
        members.retain(|(key, _)| key != single_use.member);
        let inherited = single_use.inherited.iter().filter(|key| !settings.json().has(key));
        members.extend(inherited.filter_map(|&key| Some((key.into(), before.member(key)?.json().raw().into()))));
    }

    let is_same = |(key, value): &&Member| {
        value.len() > MIN_SHARED_BYTES
            && before.and_then(|it| it.member(key)).is_some_and(|it| it.json().raw() == value)
    };
    let same: Vec<_> = members.iter().filter(is_same).map(|(key, _)| key).collect();
    let changed = members.iter().map(|it| (&it.0, if is_same(&it) { Json::NULL } else { Json::trusted(&it.1) }));
    Some(JsonBuf::of(object! {
        "type": "request", "time": clock::now(), "exchange": session.number + 1, "provider": dialect.name(),
        "streams": streams || settings.json().get("stream").is_true(), "resumes": resumed,
        "withheld": withheld.then_some(true),
        "body": Obj(changed.collect::<Vec<_>>()), "same": same, "messages": messages.map(|it| differences(source, before, &it)),
    }))
}

/// The messages that the server holds under the reply `id`, if the log has them all.
fn held_history<'a>(source: &'a Source, before: &'a Exchange, id: Json<'_>) -> Option<Vec<Json<'a>>> {
    let earlier = before.messages.iter().flatten().map(|message| message.json(source));
    let [resumed_id, held] = before.resumes.json().pick(["of", "held"]);
    if before.dialect.continuation(before.settings().json()).is_some() {
        None
    } else if resumed_id.same_text(id) {
        // This is a retry of `before`.
        Some(earlier.take(to_size(held.count()?)).collect())
    } else {
        before.end.as_ref()?.json().get("id").same_text(id).then(|| earlier.chain(before.reply()).collect())
    }
}

/// `messages`, with `[from, to]` for each run of them that the request `before` had too.
fn differences(source: &Source, before: Option<&Exchange>, messages: &[Json<'_>]) -> Vec<JsonBuf> {
    let earlier: Vec<_> =
        before.iter().flat_map(|it| it.messages.iter().flatten()).map(|it| it.json(source).raw()).collect();
    let mut places: Option<HashMap<&str, Vec<usize>>> = None;
    let (mut entries, mut run) = (Vec::new(), 0..0);
    let end_run = |entries: &mut Vec<_>, run: &Range<usize>| {
        entries.extend((!run.is_empty()).then(|| JsonBuf::of([run.start, run.end])))
    };
    for message in messages {
        if earlier.get(run.end) == Some(&message.raw()) {
            run.end += 1;
            continue;
        }
        end_run(&mut entries, &run);
        // Only a history that was edited or trimmed needs the index.
        let later = (run.end < earlier.len()).then(|| {
            let index = places.get_or_insert_with(|| index_of(&earlier)).get(message.raw())?;
            index.get(index.partition_point(|&place| place < run.end)).copied()
        });
        run = later.flatten().map_or(run.end..run.end, |place| place..place + 1);
        if run.is_empty() {
            // An array in the place of a message would read as a run.
            entries.push(JsonBuf::of(if message.is_array() { Json::NULL } else { *message }));
        }
    }
    end_run(&mut entries, &run);
    entries
}

fn index_of<'a>(messages: &[&'a str]) -> HashMap<&'a str, Vec<usize>> {
    let mut places = HashMap::<_, Vec<_>>::new();
    messages.iter().enumerate().for_each(|(place, message)| places.entry(*message).or_default().push(place));
    places
}
