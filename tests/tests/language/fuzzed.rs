//! What fuzzing found, reduced.

use choir_compiler::{Source, Target, Unavailable};

use crate::support::kernel;

/// A hover asks for an entry's code whatever errors the file has.
fn first_entry_is_held_back(text: &str) {
    let source = Source::new("a.choir", text);
    let entry = source.entries().next().unwrap();
    assert_eq!(source.entry_listing(entry, Target::Ptx).err(), Some(&Unavailable::Errors));
}

#[test]
fn a_function_whose_errors_a_stray_brace_hides_is_not_emitted() {
    let body = "%a = arith.cast(%missing) : !arith.f32\nmemref.store(%a, %x, %t)";
    first_entry_is_held_back(&kernel(body).replace("    }\n}", "    }\n    }\n}"));
}

#[test]
fn a_call_of_a_name_with_two_definitions_is_not_emitted() {
    let helper = "func.func() {sym_name = #attr<func.sym_name>(\"f\")} {\n^bb0:\nfunc.return()\n}\n";
    let calling = kernel("%a = func.call(%value) {callee = @f} : !arith.f32\nmemref.store(%a, %x, %t)");
    first_entry_is_held_back(&calling.replace("    }\n}", &format!("    }}\n{helper}{helper}}}")));
}
