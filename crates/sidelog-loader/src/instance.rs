//! One build of the plugin and its context. Every call through the table is made here.

use std::ffi::CStr;
use std::path::Path;
use std::sync::Arc;
use std::{mem, ptr};

use libloading::Library;
use once_cell::sync::OnceCell;
use serde_json::json;
use sidelog_abi::{self as abi, Api, Deliver, Method, Open, Pure};

use crate::candidate::Candidate;
use crate::subscribers::{self, Subscribers};
use crate::{Capabilities, Options, Reason, Reply, Result, probe, system, table};

/// An entry point's name, and where it is in the table.
#[derive(Clone, Copy)]
pub struct Slot<F>(pub &'static str, pub fn(&Api) -> F);

macro_rules! slot {
    ($name:ident) => {
        $crate::instance::Slot(stringify!($name), |api| api.$name)
    };
}
pub(crate) use slot;

pub struct Instance {
    pub api: Api,
    pub version: String,
    capabilities: OnceCell<Capabilities>,
    cx: *mut abi::Context,
    /// The context's `user`, which has to outlive it.
    subscribers: Arc<Subscribers>,
    /// Dropped last. `None` for a build that is linked in or is never to be unloaded.
    _library: Option<Loaded>,
}

// SAFETY: the ABI lets any thread use a context.
unsafe impl Send for Instance {}
// SAFETY: and several at once. Freeing it takes `&mut self`.
unsafe impl Sync for Instance {}

struct Loaded {
    library: Library,
    /// Kept only where it cannot be removed until the library has been unloaded.
    _file: Option<Candidate>,
}

/// The system calls this before `main`, and where there is an order, before the host's own initialisers.
#[used]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCT"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(not(any(windows, target_vendor = "apple")), unsafe(link_section = ".init_array.00101"))]
static BEFORE_MAIN: extern "C" fn() = try_out_if_asked;

/// In a process that `probe` started, loads the library and round-trips its state. Errors are ignored: only a crash or
/// a hang matters here, and the host meets any other error when it loads the library itself.
extern "C" fn try_out_if_asked() {
    // SAFETY: the host that asks for a trial trusts the library, which stays loaded until the process ends.
    probe::serve(|path| unsafe {
        let _ = open(path).map(mem::ManuallyDrop::new).and_then(|library| {
            let instance = Instance::start(table::of(&library)?, None, &Options::default(), &Arc::default())?;
            instance.import(instance.export()?.as_bytes())
        });
    });
}

unsafe fn open(path: &Path) -> Result<Library> {
    // SAFETY: the caller trusts the library.
    unsafe { system::open(path) }.map_err(|error| {
        // On Windows the error names only the call, and its source says what is wrong.
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        Reason::NotSidelog.because(format_args!("it does not load: {cause}"))
    })
}

impl Instance {
    /// # Safety
    /// The file, if it passes the checks, keeps the promises of `sidelog.h`.
    pub unsafe fn load(path: &Path, options: &Options, subscribers: &Arc<Subscribers>) -> Result<Self> {
        let candidate = Candidate::copy(path, &options.copy_dir)?;
        if !options.probe_timeout.is_zero() {
            probe::survives(&candidate.path, BEFORE_MAIN, options.probe_timeout)?;
        }
        // SAFETY: the caller trusts the library.
        unsafe {
            let library = open(&candidate.path)?;
            let loaded = Loaded { library, _file: (!system::CAN_REMOVE_LOADED_FILES).then_some(candidate) };
            let api = table::of(&loaded.library);
            let loaded = mem::ManuallyDrop::new(loaded);
            let library = options.unload.then(|| mem::ManuallyDrop::into_inner(loaded));
            Self::start(api?, library, options, subscribers)
        }
    }

    /// # Safety
    /// The table keeps the promises of `sidelog.h` for as long as the instance lives.
    pub unsafe fn linked(api: Api, options: &Options, subscribers: &Arc<Subscribers>) -> Result<Self> {
        // SAFETY: as the caller says.
        unsafe { Self::start(api, None, options, subscribers) }
    }

    unsafe fn start(
        api: Api,
        library: Option<Loaded>,
        options: &Options,
        subscribers: &Arc<Subscribers>,
    ) -> Result<Self> {
        let subscribers = subscribers.clone();
        let mut this = Self {
            api,
            version: String::new(),
            capabilities: OnceCell::new(),
            cx: ptr::null_mut(),
            subscribers,
            _library: library,
        };
        let (version, context_new) = (filled(api.version), filled(api.context_new));
        let options = json!({"maxBytes": options.max_bytes}).to_string();
        let (deliver, user) = (Deliver(Some(subscribers::deliver)), Arc::as_ptr(&this.subscribers).cast_mut().cast());
        // SAFETY: the version is a C string, and `user` is what `deliver` expects and outlives the context.
        unsafe {
            this.version = CStr::from_ptr(version()).to_string_lossy().into();
            Reply::of(|out| context_new(options.as_ptr().cast(), options.len(), deliver, user, &mut this.cx, out))?;
        }
        Ok(this)
    }

    #[inline]
    pub fn pure(&self, Slot(_, slot): Slot<Pure>, input: &[u8]) -> Result<Reply> {
        let function = filled(slot(&self.api).0);
        // SAFETY: the library is loaded, and the pointers are live.
        unsafe { Reply::of(|out| function(input.as_ptr().cast(), input.len(), out)) }
    }

    pub fn open(&self, Slot(_, slot): Slot<Open>, input: &[u8]) -> Result<u64> {
        let (function, mut handle) = (filled(slot(&self.api).0), 0);
        // SAFETY: the library is loaded, and the pointers are live.
        unsafe { Reply::of(|out| function(self.cx, input.as_ptr().cast(), input.len(), &mut handle, out)) }?;
        Ok(handle)
    }

    #[inline]
    pub fn method(&self, Slot(_, slot): Slot<Method>, handle: u64, input: &[u8]) -> Result<Reply> {
        let function = filled(slot(&self.api).0);
        // SAFETY: the library is loaded, and the pointers are live.
        unsafe { Reply::of(|out| function(self.cx, handle, input.as_ptr().cast(), input.len(), out)) }
    }

    /// They never change within a build, so it is asked once.
    pub fn capabilities(&self) -> Result<&Capabilities> {
        self.capabilities.get_or_try_init(|| self.pure(slot!(capabilities), &[])?.parse())
    }

    pub fn export(&self) -> Result<Reply> {
        let export = filled(self.api.context_export);
        // SAFETY: the library is loaded, and the pointers are live.
        unsafe { Reply::of(|out| export(self.cx, out)) }
    }

    pub fn import(&self, state: &[u8]) -> Result<()> {
        let import = filled(self.api.context_import);
        // SAFETY: the library is loaded, and the pointers are live.
        unsafe { Reply::of(|out| import(self.cx, state.as_ptr().cast(), state.len(), out)) }.map(drop)
    }
}

#[inline]
fn filled<F>(slot: Option<F>) -> F {
    slot.expect("a table that has an empty slot is refused")
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(free) = self.api.context_free {
            // SAFETY: the library is still loaded, the context is null or its own, and no call can be in flight.
            unsafe { free(self.cx) };
        }
    }
}
