//! Calls a gradient kernel that the user has compiled.
#![allow(unsafe_code)]

use std::ffi::c_void;

/// `value = f(x, dimension, terms, count, gradient, user_data)`
type Compiled<T> =
    unsafe extern "C" fn(*const T, usize, *const usize, usize, *mut T, *mut c_void) -> f64;

/// `address` is that of a [`Compiled`] function, and `data` its last argument.
pub fn call_compiled<T>(
    address: usize,
    data: usize,
    x: &[T],
    terms: &[usize],
    gradient: &mut [T],
) -> f64 {
    assert!(address != 0 && gradient.len() == x.len());
    // SAFETY: `asvrg.minimize`, the only source of an address, has compared the function's declared
    // ctypes signature with `Compiled<T>`, and keeps the function and its data alive until we
    // return. The three slices are valid for the lengths that are passed, and `gradient` is ours
    // alone. That the function keeps within them and is thread-safe is its documented contract.
    unsafe {
        let function = std::mem::transmute::<usize, Compiled<T>>(address);
        function(
            x.as_ptr(),
            x.len(),
            terms.as_ptr(),
            terms.len(),
            gradient.as_mut_ptr(),
            data as *mut c_void,
        )
    }
}
