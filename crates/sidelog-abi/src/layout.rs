//! The table's type, down to each function's signature, as data that two builds can compare.

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::{
    AbiInstability, CheckingGlobals, check_layout_compatibility_with_globals,
};
use abi_stable::type_layout::TLFieldOrFunction;
/// A description of a type.
pub use abi_stable::type_layout::TypeLayout as Layout;

use crate::Api;

/// The layout of this build's table.
pub const fn layout() -> &'static Layout {
    Api::LAYOUT
}

/// Checks that two tables agree on every slot that both have. The error names the first that differs.
///
/// It keeps no reference to either layout, so the library that one came from can be unloaded afterwards.
pub fn compare_layouts(ours: &'static Layout, theirs: &'static Layout) -> Result<(), String> {
    // The process-wide globals would remember pointers into the library.
    let Err(found) = check_layout_compatibility_with_globals(ours, theirs, &CheckingGlobals::new()) else {
        return Ok(());
    };
    // `abi_stable`'s own growable types stop at 64 fields, so the table is a plain struct whose length may differ.
    let is_length = |fault: &_| matches!(fault, AbiInstability::Size(_) | AbiInstability::FieldCountMismatch(_));
    for error in &found.errors {
        if let Some(TLFieldOrFunction::Field(slot)) = error.stack_trace.first().map(|step| step.expected) {
            return Err(format!("the slot `{}` of its table has another type", slot.name()));
        }
        if !error.errs.iter().all(is_length) {
            return Err("its table has other slots, or the same in another order".into());
        }
    }
    Ok(())
}
