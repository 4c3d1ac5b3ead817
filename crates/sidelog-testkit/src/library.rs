//! The shared library, called by its exported symbols as a C host would.

use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, ptr, slice};

use libloading::Library;
use serde::Deserialize;
use serde_json::Value;
use sidelog_abi::{self as abi, Buf};

/// The library that ships, built on first use. `SIDELOG_LIBRARY` names another, such as a quicker debug build.
pub fn library_path() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("SIDELOG_LIBRARY").map(PathBuf::from).unwrap_or_else(|| {
            crate::output_of(crate::cargo().args(["plugin", "--quiet"]));
            crate::root().join("target/plugin/release").join(libloading::library_filename("sidelog"))
        })
    });
    crate::watchdog::watch();
    &PATH
}

/// The exported function `sidelog_<name>`.
///
/// # Safety
/// `F` is that function's type.
pub unsafe fn symbol<F: Copy>(name: &str) -> F {
    // SAFETY: the library is our own, and runs nothing when it loads.
    static LIBRARY: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new(library_path()) }.unwrap());
    crate::watchdog::watch();
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    *unsafe { LIBRARY.get::<F>(format!("sidelog_{name}").as_bytes()) }.unwrap()
}

/// A `sidelog_buf` that frees itself.
pub struct Out(pub Buf);

impl Default for Out {
    fn default() -> Self {
        Self(Buf::EMPTY)
    }
}

impl Out {
    /// What the last call wrote.
    pub fn bytes(&self) -> &[u8] {
        assert!(!self.0.ptr.is_null(), "no call has written to this buffer");
        // SAFETY: a call leaves `len` bytes and a NUL.
        let (nul, bytes) = unsafe { slice::from_raw_parts(self.0.ptr.cast(), self.0.len + 1) }.split_last().unwrap();
        assert_eq!(*nul, 0);
        bytes
    }
}

impl Drop for Out {
    fn drop(&mut self) {
        // SAFETY: this is the function's type, and the buffer is zeroed or as a call left it.
        unsafe { symbol::<unsafe extern "C" fn(*mut Buf)>("v1_buf_free")(&mut self.0) };
    }
}

/// A call's status and what it wrote.
#[must_use]
pub struct Reply {
    /// The status.
    pub status: i32,
    /// The result or the error.
    pub out: Out,
}

/// The error that a failed call wrote.
#[derive(Debug, Deserialize, PartialEq)]
#[allow(missing_docs)]
pub struct Failure {
    pub code: i32,
    pub message: String,
    pub line: Option<u64>,
    pub path: Option<String>,
    pub reason: Option<String>,
}

impl Reply {
    fn of(call: impl FnOnce(*mut Buf) -> i32) -> Self {
        let mut out = Out::default();
        Self { status: call(&mut out.0), out }
    }

    /// The result or the error, whichever it is.
    pub fn either(&self) -> String {
        String::from_utf8_lossy(self.out.bytes()).into()
    }

    /// The result, which must be a success.
    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        assert_eq!(self.status, abi::OK, "{}", String::from_utf8_lossy(self.out.bytes()));
        self.out.bytes()
    }

    /// The result as text.
    #[track_caller]
    pub fn text(&self) -> String {
        String::from_utf8(self.bytes().to_vec()).unwrap()
    }

    /// The result as a value. Use [`text`](Self::text) for one that holds unpaired surrogates.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(self.bytes()).unwrap()
    }

    /// The error, which must have the status `status`.
    #[track_caller]
    pub fn failure(&self, status: i32) -> Failure {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(self.out.bytes()));
        let failure: Failure = serde_json::from_slice(self.out.bytes()).unwrap();
        assert_eq!(failure.code, status);
        failure
    }
}

/// Calls `sidelog_v1_<name>`, a pure function.
pub fn pure(name: &str, input: impl ToString) -> Reply {
    let input = input.to_string();
    // SAFETY: pure functions have this type, and the pointers are live.
    Reply::of(|out| unsafe {
        symbol::<abi::Pure>(&format!("v1_{name}")).0.unwrap()(input.as_ptr().cast(), input.len(), out)
    })
}

type OnDelivery = Box<dyn Fn(u64, &str) + Send + Sync>;

/// A `sidelog_context` that frees itself.
pub struct Context {
    /// For calls made by hand.
    pub raw: *mut abi::Context,
    _on_delivery: Box<OnDelivery>,
}

// SAFETY: a context may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above, and from several at once.
unsafe impl Sync for Context {}

impl Default for Context {
    fn default() -> Self {
        Self::new("", |_, _| {})
    }
}

impl Context {
    /// A context with the JSON `options`, whose deliveries go to `on_delivery`.
    pub fn new(options: impl ToString, on_delivery: impl Fn(u64, &str) + Send + Sync + 'static) -> Self {
        type New = unsafe extern "C" fn(
            *const u8,
            usize,
            abi::Deliver,
            *const OnDelivery,
            *mut *mut abi::Context,
            *mut Buf,
        ) -> i32;
        unsafe extern "C" fn deliver(user: *mut c_void, subscription: u64, json: *const c_char, len: usize) {
            // SAFETY: `user` is the closure that the context keeps alive, and `json` has `len` bytes.
            let (on_delivery, json) = unsafe { (&*user.cast::<OnDelivery>(), slice::from_raw_parts(json.cast(), len)) };
            on_delivery(subscription, str::from_utf8(json).unwrap());
        }
        let (options, mut raw) = (options.to_string(), ptr::null_mut());
        let (deliver, user): (_, Box<OnDelivery>) = (abi::Deliver(Some(deliver)), Box::new(Box::new(on_delivery)));
        // SAFETY: this is the function's type, and `user` outlives the context.
        Reply::of(|out| unsafe {
            symbol::<New>("v1_context_new")(options.as_ptr(), options.len(), deliver, &*user, &mut raw, out)
        })
        .bytes();
        Self { raw, _on_delivery: user }
    }

    /// Calls `sidelog_v1_<name>`, which opens a handle, and returns its reply too.
    pub fn try_open(&self, name: &str, input: impl ToString) -> (Handle<'_>, Reply) {
        let (input, mut id) = (input.to_string(), 0);
        // SAFETY: functions that open have this type, and the pointers are live.
        let reply = Reply::of(|out| unsafe {
            symbol::<abi::Open>(&format!("v1_{name}")).0.unwrap()(
                self.raw,
                input.as_ptr().cast(),
                input.len(),
                &mut id,
                out,
            )
        });
        (self.handle(id), reply)
    }

    /// Like [`try_open`](Self::try_open), for a call that must succeed.
    #[track_caller]
    pub fn open(&self, name: &str, input: impl ToString) -> Handle<'_> {
        let (handle, reply) = self.try_open(name, input);
        reply.bytes();
        handle
    }

    /// The handle or subscription `id`.
    pub fn handle(&self, id: u64) -> Handle<'_> {
        Handle { cx: self, id }
    }

    /// Calls `sidelog_v1_context_export`.
    pub fn export(&self) -> Reply {
        type Export = unsafe extern "C" fn(*mut abi::Context, *mut Buf) -> i32;
        // SAFETY: this is the function's type, and the pointers are live.
        Reply::of(|out| unsafe { symbol::<Export>("v1_context_export")(self.raw, out) })
    }

    /// Calls `sidelog_v1_context_import`.
    pub fn import(&self, state: &[u8]) -> Reply {
        type Import = unsafe extern "C" fn(*mut abi::Context, *const u8, usize, *mut Buf) -> i32;
        // SAFETY: this is the function's type, and the pointers are live.
        Reply::of(|out| unsafe { symbol::<Import>("v1_context_import")(self.raw, state.as_ptr(), state.len(), out) })
    }

    /// Moves this context's state into `fresh`, as a swap does, and checks that nothing was lost on the way.
    #[track_caller]
    pub fn swapped_into(&self, fresh: Self) -> Self {
        let state = self.export();
        fresh.import(state.bytes()).bytes();
        assert!(fresh.export().bytes() == state.bytes(), "the state changed on import");
        fresh
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this is the function's type, and no call can still be borrowing the context.
        unsafe { symbol::<unsafe extern "C" fn(*mut abi::Context)>("v1_context_free")(self.raw) };
    }
}

/// A handle and its context. It stays open until it is closed or the context is freed.
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    /// The context.
    pub cx: &'a Context,
    /// The handle's id.
    pub id: u64,
}

impl Handle<'_> {
    /// Calls the method `sidelog_v1_<name>`.
    pub fn call(self, name: &str, input: impl ToString) -> Reply {
        self.call_bytes(name, input.to_string().as_bytes())
    }

    /// Like [`call`](Self::call), for input that may not be text.
    pub fn call_bytes(self, name: &str, input: &[u8]) -> Reply {
        // SAFETY: methods have this type, and the pointers are live.
        Reply::of(|out| unsafe {
            symbol::<abi::Method>(&format!("v1_{name}")).0.unwrap()(
                self.cx.raw,
                self.id,
                input.as_ptr().cast(),
                input.len(),
                out,
            )
        })
    }
}
