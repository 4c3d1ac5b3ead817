//! The table's layout is still that of version 1, and the comparison that says so can fail.

#[macro_use]
mod v1;

use sidelog_abi::{compare_layouts, layout};

#[test]
fn the_table_has_every_slot_of_version_1() {
    let released = v1_layout!(usize;);
    assert_eq!(compare_layouts(released, layout()), Ok(()));
    assert!(layout().size() >= released.size());
}

#[test]
fn a_shorter_and_a_longer_table_are_compatible() {
    let (shorter, released, longer) =
        (layout!(usize; close: Method,), v1_layout!(usize;), v1_layout!(usize; new: Pure,));
    assert_eq!(compare_layouts(released, shorter), Ok(()));
    assert_eq!(compare_layouts(released, longer), Ok(()));
}

#[test]
fn a_changed_signature_is_refused_by_slot() {
    let refusal = |theirs| compare_layouts(layout(), theirs).unwrap_err();
    assert_eq!(refusal(v1_layout!(u32;)), "the slot `context_import` of its table has another type");
    assert_eq!(
        refusal(layout!(usize; close: Method, constants: Open,)),
        "the slot `constants` of its table has another type"
    );
}

#[test]
fn a_slot_that_has_moved_is_refused() {
    let moved = layout!(usize; close: Method, build_inheritance: Pure, constants: Pure,);
    assert_eq!(
        compare_layouts(layout(), moved).unwrap_err(),
        "its table has other slots, or the same in another order"
    );
}
