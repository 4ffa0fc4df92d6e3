//! kernel.h for Rust. `neap pack build` gives this file to a pack as the crate `neap`.
//!
//! The one rule for a kernel: what it does for a row must not depend on which other rows share the
//! batch. Each method of `Batch` is the `neap_` function of that name, which kernel.h describes.
//! Those that take a pointer, or trust a type, are unsafe. A bundle's values are a `#[repr(C)]`
//! struct. These differ from C:
//!
//! | C | Rust |
//! |---|---|
//! | `neap_enum`, `neap_fail` | `batch.enum_value` and `batch.fail`, which take `&str` |
//! | `neap_choice` | `batch.choice`, which takes a slice |
//! | `neap_cell`, `neap_mix` | `grid.cell`, which gives an `Option`; `neap::mix` |
//! | `neap_near_key`, `neap_nearest`, `neap_in_box`, `neap_along` | `batch.search` |
//! | `neap_list_append` | `batch.list_splice`, at `u32::MAX` |
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::size_of;
use std::os::raw::c_char;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::{ptr, slice};

/// An id, or 0 for none.
pub type Entity = u64;

/// The place of an enum's value in its list, from 0.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Enum(pub u16);

/// An interned string.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Str(pub u32);

/// A list field, such as "Unit.items[]".
#[repr(transparent)]
pub struct List<T>(pub u32, PhantomData<T>);

/// The type of a whole component, event, relation or index.
pub struct Tag;

/// A type that a field can have.
pub unsafe trait Field {
    const TYPE: u32;
    /// What the field's name has in brackets: `None` for no brackets, and 0 for a list.
    const LENGTH: Option<usize> = None;
}

macro_rules! fields {
    ($($type:ty = $number:literal),*) => { $(unsafe impl Field for $type { const TYPE: u32 = $number; })* };
}
fields!(Tag = 0, f32 = 1, f64 = 2, i8 = 3, u8 = 4, i16 = 5, u16 = 6, i32 = 7, u32 = 8, bool = 9);
fields!(Entity = 10, Enum = 11, Str = 12);

unsafe impl<T: Field, const N: usize> Field for [T; N] {
    const TYPE: u32 = T::TYPE;
    const LENGTH: Option<usize> = Some(N);
}

unsafe impl<T: Field> Field for List<T> {
    const TYPE: u32 = T::TYPE;
    const LENGTH: Option<usize> = Some(0);
}

#[repr(C)]
pub struct Grid {
    pub values: *mut c_void,
    pub size: [u32; 3],
    pub axes: u32,
    pub wrap: bool,
}

impl Grid {
    /// The number of a cell, wrapped if the grid wraps.
    pub fn cell(&self, x: i64, y: i64, z: i64) -> Option<usize> {
        let mut number = 0;
        for (at, size) in [z, y, x].into_iter().zip(self.size.into_iter().rev().map(i64::from)) {
            if size == 0 || !(self.wrap || (0..size).contains(&at)) {
                return None;
            }
            number = number * size + at.rem_euclid(size);
        }
        Some(number as usize)
    }
}

#[repr(C)]
pub struct Hit {
    pub found: bool,
    pub cell: [u32; 3],
    pub t: f64,
}

#[repr(C)]
pub struct Found {
    pub count: u32,
    pub entities: *const Entity,
    pub dx: *const f64,
    pub dy: *const f64,
    pub dz: *const f64,
    pub carried: *const *const f64,
}

#[repr(C)]
pub enum SearchKind {
    Near = 1,
    Nearest = 2,
    InBox = 3,
    Along = 4,
}

#[repr(C)]
pub struct Search {
    pub kind: SearchKind,
    pub parts: u32,
    pub key: *const f64,
    pub from: [f64; 3],
    pub to: [f64; 3],
    pub radius: f64,
    pub except: Entity,
}

#[repr(C)]
pub struct Batch {
    pub count: u32,
    entities: *const Entity,
    columns: *const *mut c_void,
    resources: *const *mut c_void,
    params: *const f64,
    pub dt: f64,
    pub tick: u64,
    pub seed: u64,
    pub user: *mut c_void,
    host: *const Host,
    pub time: f64,
    pub grids: *const Grid,
    pub x: u32,
    pub y: u32,
    pub z: u32,
    pub cell: u32,
    pub has_cells: bool,
}

/// Declares the host table, in the order of kernel.h, and a method for each entry not marked `own`.
macro_rules! host {
    ($($kind:ident $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $(as $method:ident)?;)*) => {
        #[repr(C)]
        struct Host {
            $($name: host!(@entry $kind ($($type),*) $($result)?),)*
        }
        impl Batch {
            $(host!(@method $kind $name $($method)? ($($argument: $type),*) $($result)?);)*
        }
    };
    (@entry math ($($type:ty),*) $result:ty) => { extern "C" fn($($type),*) -> $result };
    (@entry optional ()) => { Option<unsafe extern "C" fn(&Batch)> };
    (@entry $kind:ident ($($type:ty),*) $($result:ty)?) => { unsafe extern "C" fn(&Batch, $($type),*) $(-> $result)? };
    (@method math $name:ident $method:ident ($($argument:ident: $type:ty),*) $result:ty) => {
        #[inline]
        pub fn $method(&self, $($argument: $type),*) -> $result { (self.host().$name)($($argument),*) }
    };
    (@method safe $name:ident ($($argument:ident: $type:ty),*) $($result:ty)?) => {
        #[inline]
        pub fn $name(&self, $($argument: $type),*) $(-> $result)? {
            unsafe { (self.host().$name)(self, $($argument),*) }
        }
    };
    (@method raw $name:ident ($($argument:ident: $type:ty),*) $($result:ty)?) => {
        #[inline]
        pub unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? { (self.host().$name)(self, $($argument),*) }
    };
    (@method safe $name:ident $method:ident ($($argument:ident: $type:ty),*) $result:ty) => {
        #[inline]
        pub fn $method(&self, $($argument: $type),*) -> $result {
            unsafe { (self.host().$name)(self, $($argument),*) }
        }
    };
    (@method $($own:tt)*) => {};
}

type Values = *const c_void;

host! {
    raw spawn(row: u32, bundle: u32, values: Values) -> Entity;
    raw spawn_many(row: u32, bundle: u32, count: u32, columns: *mut *mut c_void) -> Entity;
    safe despawn(row: u32, entity: Entity);
    raw add(row: u32, entity: Entity, bundle: u32, values: Values);
    raw set(row: u32, entity: Entity, bundle: u32, values: Values);
    safe remove(row: u32, entity: Entity, bundle: u32);
    safe alive(entity: Entity) -> bool;
    safe lookup(lookup: u32, entity: Entity) -> *mut c_void;
    safe scratch(size: usize) -> *mut c_void;
    own fail(row: u32, message: *const c_char);
    safe stop();
    raw emit(row: u32, bundle: u32, values: Values);
    raw event(bundle: u32, index: usize, values: *mut c_void) -> bool;
    safe reduce(row: u32, resource: u32, value: f64);
    raw intern(bytes: *const c_char, length: usize) -> Str;
    raw text(string: Str, length: *mut usize) -> *const c_char;
    own enum_value(field: *const c_char, value: *const c_char) -> Enum;
    raw find(lookup: u32, key: *const f64, parts: u32) -> *const Found;
    raw range(lookup: u32, low: *const f64, high: *const f64, parts: u32) -> *const Found;
    safe nearby(lookup: u32, x: f64, y: f64, z: f64, radius: f64) -> *const Found as near;
    safe expect_near(lookup: u32, x: f64, y: f64, z: f64, radius: f64);
    safe targets(lookup: u32, source: Entity) -> *const Found;
    safe sources(lookup: u32, target: Entity) -> *const Found;
    safe related(lookup: u32, source: Entity, target: Entity) -> Values;
    raw relate(row: u32, source: Entity, bundle: u32, target: Entity, values: Values);
    safe unrelate(row: u32, source: Entity, bundle: u32, target: Entity);
    raw submit(row: u32, task: *const c_char, input: Values, size: usize, entity: Entity, ticks: u32) -> u64;
    safe cancel(row: u32, handle: u64);
    optional progress();
    math math_sin(x: f64) -> f64 as sin;
    math math_cos(x: f64) -> f64 as cos;
    math math_tan(x: f64) -> f64 as tan;
    math math_asin(x: f64) -> f64 as asin;
    math math_acos(x: f64) -> f64 as acos;
    math math_atan(x: f64) -> f64 as atan;
    math math_atan2(y: f64, x: f64) -> f64 as atan2;
    math math_sinh(x: f64) -> f64 as sinh;
    math math_cosh(x: f64) -> f64 as cosh;
    math math_tanh(x: f64) -> f64 as tanh;
    math math_exp(x: f64) -> f64 as exp;
    math math_log(x: f64) -> f64 as log;
    math math_log2(x: f64) -> f64 as log2;
    math math_log10(x: f64) -> f64 as log10;
    math math_pow(x: f64, y: f64) -> f64 as pow;
    math math_normal(chance: f64) -> f64;
    math math_poisson(chance: f64, mean: f64) -> f64;
    safe degree(lookup: u32, entity: Entity) -> u32;
    safe accumulate(row: u32, lookup: u32, entity: Entity, value: f64);
    raw emit_after(row: u32, bundle: u32, values: Values, seconds: f64);
    raw list_items(list: u32, count: *mut u32) -> Values;
    raw list_splice(list: *mut u32, of: u32, at: u32, removed: u32, added: u32) -> *mut c_void;
    safe list_copy(list: u32) -> u32;
    raw search(lookup: u32, search: &Search) -> *const Found;
    raw raycast(lookup: u32, from: *const f64, to: *const f64) -> Hit;
    raw spawn_now(row: u32, bundle: u32, values: Values) -> Entity;
}

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline]
pub fn mix(mut bits: u64) -> u64 {
    bits = bits.wrapping_add(GOLDEN);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

fn with_zero(text: &str) -> String {
    format!("{text}\0")
}

impl Batch {
    #[inline]
    fn host(&self) -> &Host {
        unsafe { &*self.host }
    }

    #[inline]
    pub fn entities(&self) -> &[Entity] {
        match self.count {
            0 => &[],
            count => unsafe { slice::from_raw_parts(self.entities, count as usize) },
        }
    }

    pub fn fail(&self, row: u32, message: &str) {
        unsafe { (self.host().fail)(self, row, with_zero(message).as_ptr().cast()) }
    }

    /// neap_enum.
    pub fn enum_value(&self, field: &str, value: &str) -> Enum {
        unsafe { (self.host().enum_value)(self, with_zero(field).as_ptr().cast(), with_zero(value).as_ptr().cast()) }
    }

    #[inline]
    pub fn progress(&self) {
        if let Some(progress) = self.host().progress {
            unsafe { progress(self) }
        }
    }

    #[inline]
    pub fn random(&self, row: u32, draw: u64) -> f64 {
        let key = match self.has_cells {
            true => u64::from(self.cell) + u64::from(row) + 1,
            false => self.entities().get(row as usize).copied().unwrap_or(0),
        };
        let bits = mix(mix(self.seed ^ key).wrapping_add(draw.wrapping_mul(GOLDEN)));
        (bits >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    #[inline]
    fn require(&self, row: u32, holds: bool, message: &str) {
        if !holds {
            self.fail(row, message)
        }
    }

    #[inline]
    pub fn uniform(&self, row: u32, draw: u64, a: f64, b: f64) -> f64 {
        self.require(row, (b - a).is_finite(), "uniform needs finite bounds");
        a + (b - a) * self.random(row, draw)
    }

    #[inline]
    pub fn normal(&self, row: u32, draw: u64, mean: f64, sd: f64) -> f64 {
        let is_valid = mean.is_finite() && sd.is_finite() && sd >= 0.0;
        self.require(row, is_valid, "normal needs a finite mean, and a finite sd of 0 or more");
        mean + sd * (self.host().math_normal)(self.random(row, draw))
    }

    #[inline]
    pub fn exponential(&self, row: u32, draw: u64, rate: f64) -> f64 {
        self.require(row, rate > 0.0, "exponential needs a rate above 0");
        (0.0 - self.log(1.0 - self.random(row, draw))) / rate
    }

    #[inline]
    pub fn poisson(&self, row: u32, draw: u64, mean: f64) -> f64 {
        let count = (self.host().math_poisson)(self.random(row, draw), mean);
        self.require(row, count >= 0.0, "poisson needs a mean from 0 to 1e12");
        count.max(0.0)
    }

    pub fn choice(&self, row: u32, draw: u64, weights: &[f64]) -> usize {
        let mut left: f64 = weights.iter().map(|&weight| if weight >= 0.0 { weight } else { f64::INFINITY }).sum();
        self.require(row, left > 0.0 && left.is_finite(), "choice needs finite weights of 0 or more, not all 0");
        left *= self.random(row, draw);
        let mut chosen = 0;
        for (i, &weight) in weights.iter().enumerate() {
            if left < 0.0 {
                break;
            }
            if weight > 0.0 {
                chosen = i;
            }
            left -= weight;
        }
        chosen
    }
}

/// What `pack!` expands to.
#[doc(hidden)]
#[allow(non_upper_case_globals)]
pub mod internal {
    use super::*;

    pub mod access {
        pub const read: u32 = 1;
        pub const write: u32 = 2;
        pub const optional: u32 = 3;
        pub const with: u32 = 4;
        pub const without: u32 = 5;
        pub const sum: u32 = 6;
        pub const min: u32 = 7;
        pub const max: u32 = 8;
        pub const up: u32 = 9;
        pub const carry: u32 = 10;
        pub const replace: u32 = 11;
    }

    #[repr(C)]
    pub struct Column(*const u8, u32, u32);

    #[repr(C)]
    pub struct Param(pub *const u8, pub f64);

    #[repr(C)]
    pub struct Bundle(pub *const Column, pub *const u8);

    #[repr(C)]
    pub struct Kernel {
        pub name: *const u8,
        pub run: Option<extern "C" fn(&Batch)>,
        pub columns: *const Column,
        pub params: *const Param,
        pub resources: *const Column,
        pub lookups: *const Column,
        pub bundles: *const Bundle,
    }

    #[repr(C)]
    pub struct Pack([u32; 4], *const u8, *const Kernel);

    // It points only at constants.
    unsafe impl Sync for Pack {}

    pub const NO_COLUMN: Column = Column(ptr::null(), 0, 0);
    pub const NO_PARAM: Param = Param(ptr::null(), 0.0);
    pub const NO_BUNDLE: Bundle = Bundle(ptr::null(), ptr::null());
    pub const NO_KERNEL: Kernel = Kernel {
        name: ptr::null(),
        run: None,
        columns: ptr::null(),
        params: ptr::null(),
        resources: ptr::null(),
        lookups: ptr::null(),
        bundles: ptr::null(),
    };

    pub const fn pack(name: &'static str, kernels: &'static [Kernel]) -> Pack {
        let sizes = [1, size_of::<Kernel>() as u32, size_of::<Batch>() as u32, size_of::<Host>() as u32];
        Pack(sizes, name.as_ptr(), kernels.as_ptr())
    }

    pub const fn prefab(name: &'static str) -> *const u8 {
        if name.len() > 1 {
            name.as_ptr()
        } else {
            ptr::null()
        }
    }

    /// The engine sizes a field by its name, so that must agree with the type.
    pub const fn column<T: Field>(name: &'static str, access: u32) -> Column {
        let (bytes, mut at, mut length) = (name.as_bytes(), 0, None::<usize>);
        while at < bytes.len() {
            length = match (bytes[at], length) {
                (b'[', _) => Some(0),
                (digit @ b'0'..=b'9', Some(so_far)) => Some(so_far * 10 + (digit - b'0') as usize),
                _ => length,
            };
            at += 1;
        }
        match (length, T::LENGTH) {
            (None, None) => {}
            (Some(named), Some(typed)) if named == typed => {}
            _ => panic!("give \"Name.field[N]\" the type [T; N], \"Name.field[]\" List<T>, and other fields neither"),
        }
        Column(name.as_ptr(), T::TYPE, access)
    }

    /// A panic must not unwind into the engine.
    #[inline]
    pub fn run<'a>(batch: &'a Batch, body: impl FnOnce(&mut Arguments<'a>)) {
        let mut arguments = Arguments { batch, column: 0, resource: 0, param: 0 };
        if let Err(cause) = catch_unwind(AssertUnwindSafe(|| body(&mut arguments))) {
            let text = cause.downcast_ref::<String>().map(String::as_str).or_else(|| cause.downcast_ref().copied());
            batch.fail(u32::MAX, &format!("it panicked: {}", text.unwrap_or("with no message")));
        }
    }

    /// Hands out the batch's columns, resources and params, each once and in order.
    pub struct Arguments<'a> {
        batch: &'a Batch,
        column: usize,
        resource: usize,
        param: usize,
    }

    impl<'a> Arguments<'a> {
        #[inline]
        unsafe fn next_column<T>(&mut self) -> Option<*mut [T]> {
            let values = *self.batch.columns.add(self.column);
            self.column += 1;
            (!values.is_null()).then(|| ptr::slice_from_raw_parts_mut(values.cast(), self.batch.count as usize))
        }

        #[inline]
        unsafe fn next_resource<T>(&mut self) -> *mut T {
            self.resource += 1;
            (*self.batch.resources.add(self.resource - 1)).cast()
        }

        #[inline]
        pub unsafe fn param(&mut self) -> f64 {
            self.param += 1;
            *self.batch.params.add(self.param - 1)
        }
    }

    pub mod columns {
        use super::Arguments;
        pub use self::{read as up, write as replace};

        const ABSENT: &str = "a column is absent; list it as optional";

        #[inline]
        pub unsafe fn read<'a, T>(from: &mut Arguments<'a>) -> &'a [T] {
            optional(from).expect(ABSENT)
        }

        #[inline]
        pub unsafe fn write<'a, T>(from: &mut Arguments<'a>) -> &'a mut [T] {
            &mut *from.next_column().expect(ABSENT)
        }

        #[inline]
        pub unsafe fn optional<'a, T>(from: &mut Arguments<'a>) -> Option<&'a [T]> {
            from.next_column().map(|values| &*values)
        }
    }

    pub mod resources {
        use super::Arguments;
        pub use self::{sum as max, sum as min};

        #[inline]
        pub unsafe fn read<'a, T>(from: &mut Arguments<'a>) -> &'a T {
            &*from.next_resource()
        }

        #[inline]
        pub unsafe fn write<'a, T>(from: &mut Arguments<'a>) -> &'a mut T {
            &mut *from.next_resource()
        }

        /// Its place in the list, for `Batch::reduce`.
        #[inline]
        pub unsafe fn sum<T>(from: &mut Arguments) -> u32 {
            from.next_resource::<T>();
            from.resource as u32 - 1
        }
    }
}

/// Once in a pack: its name, then each kernel's function and lists. The lists are optional, and come
/// in this order. The function takes the batch, then each column, resource and param.
///
/// | List | Entry | Argument |
/// |---|---|---|
/// | `columns` | `read "A.x": T`, `up "A.x": T` | `&[T]` |
/// | | `write "A.x": T`, `replace "A.x": T` | `&mut [T]` |
/// | | `optional "A.x": T` | `Option<&[T]>` |
/// | `with`, `without` | `"A"` | none |
/// | `resources` | `read "R.x": T`, `write "R.x": T` | `&T`, `&mut T` |
/// | | `sum "R.x": T`, or `min` or `max` | a `u32` to give to `batch.reduce` |
/// | `params` | `"rate" = 0.1` | `f64` |
/// | `lookups` | `read "A.x": T`, or `write`, `sum`, `min`, `max` or `carry` | none |
/// | `bundles` | `[write "A.x": T, write "B": Tag]`, after a prefab's name if it has one | none |
///
/// `T` is `f32`, `f64`, an integer type of up to 32 bits, `bool`, `Entity`, `Enum`, `Str` or `Tag`.
/// It is `[T; 16]` for `"A.x[16]"`, and `List<T>` for `"A.x[]"`.
///
/// ```ignore
/// neap::pack! {
///     "fire",
///     burn {
///         columns: [write "Heat.degrees": f32],
///         with: ["Alight"],
///         without: ["Wet"],
///         resources: [read "Wind.x": f32],
///         params: ["rate" = 10],
///         lookups: [read "near": Tag],
///         bundles: [[write "Ash": Tag], "Spark" []],
///     }
/// }
/// ```
#[macro_export]
macro_rules! pack {
    (@list $($access:ident $name:literal $type:ty,)*) => {{
        const LIST: &[$crate::internal::Column] = &[
            $($crate::internal::column::<$type>(concat!($name, "\0"), $crate::internal::access::$access),)*
            $crate::internal::NO_COLUMN,
        ];
        LIST.as_ptr()
    }};
    ($pack:literal $(, $kernel:ident {
        $(columns: [$($column_access:ident $column:literal: $column_type:ty),* $(,)?] $(,)?)?
        $(with: [$($with:literal),* $(,)?] $(,)?)?
        $(without: [$($without:literal),* $(,)?] $(,)?)?
        $(resources: [$($resource_access:ident $resource:literal: $resource_type:ty),* $(,)?] $(,)?)?
        $(params: [$($param:literal = $default:expr),* $(,)?] $(,)?)?
        $(lookups: [$($lookup_access:ident $lookup:literal: $lookup_type:ty),* $(,)?] $(,)?)?
        $(bundles: [
            $($($prefab:literal)? [$($field_access:ident $field:literal: $field_type:ty),* $(,)?]),* $(,)?
        ] $(,)?)?
    })* $(,)?) => {
        #[no_mangle]
        #[allow(non_upper_case_globals, unused_unsafe, unused_variables)]
        pub static neap_pack_entry: $crate::internal::Pack = $crate::internal::pack(concat!($pack, "\0"), {
            const KERNELS: &[$crate::internal::Kernel] = &[$($crate::internal::Kernel {
                name: concat!(stringify!($kernel), "\0").as_ptr(),
                run: Some({
                    extern "C" fn neap_entry(batch: &$crate::Batch) {
                        $crate::internal::run(batch, |from| $kernel(
                            batch
                            $($(, unsafe { $crate::internal::columns::$column_access::<$column_type>(from) })*)?
                            $($(, unsafe { $crate::internal::resources::$resource_access::<$resource_type>(from) })*)?
                            $($(, { let _ = $param; unsafe { from.param() } })*)?
                        ))
                    }
                    neap_entry
                }),
                columns: $crate::pack!(@list
                    $($($column_access $column $column_type,)*)?
                    $($(with $with $crate::Tag,)*)?
                    $($(without $without $crate::Tag,)*)?
                ),
                params: {
                    const LIST: &[$crate::internal::Param] = &[
                        $($($crate::internal::Param(concat!($param, "\0").as_ptr(), $default as f64),)*)?
                        $crate::internal::NO_PARAM,
                    ];
                    LIST.as_ptr()
                },
                resources: $crate::pack!(@list $($($resource_access $resource $resource_type,)*)?),
                lookups: $crate::pack!(@list $($($lookup_access $lookup $lookup_type,)*)?),
                bundles: {
                    const LIST: &[$crate::internal::Bundle] = &[
                        $($($crate::internal::Bundle(
                            $crate::pack!(@list $($field_access $field $field_type,)*),
                            $crate::internal::prefab(concat!($($prefab,)? "\0")),
                        ),)*)?
                        $crate::internal::NO_BUNDLE,
                    ];
                    LIST.as_ptr()
                },
            },)* $crate::internal::NO_KERNEL];
            KERNELS
        });
    };
}
