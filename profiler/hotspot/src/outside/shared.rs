//! Declares a type once, for Rust and for the probe's C.

/// Integers, and arrays and structs of them without padding.
///
/// # Safety
/// Any bytes are a valid value, and every byte of a value is initialized.
pub unsafe trait Shared: Copy + 'static {
    /// In C, a member of this type.
    fn member(name: &str) -> String;

    /// Takes one from the start of `bytes`.
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let own = bytes.split_off(..size_of::<Self>())?;
        // SAFETY: there are enough bytes, and any are valid.
        Some(unsafe { own.as_ptr().cast::<Self>().read_unaligned() })
    }
}

macro_rules! integers {
    ($($name:ident)*) => {$(
        // SAFETY: it is an integer.
        unsafe impl Shared for $name {
            fn member(name: &str) -> String {
                format!("{} {name}", stringify!($name))
            }
        }
    )*};
}
integers!(u8 u16 u32 i32 u64);

// SAFETY: an array has no padding of its own.
unsafe impl<T: Shared, const N: usize> Shared for [T; N] {
    fn member(name: &str) -> String {
        T::member(&format!("{name}[{N}]"))
    }
}

/// Defines a struct whose `c_definition` says the same in C.
#[macro_export]
macro_rules! shared_struct {
    (
        $(#[doc = $doc:literal])*
        $visibility:vis struct $name:ident as $c_name:literal {
            $($(#[doc = $field_doc:literal])* $field_visibility:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[doc = $doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility struct $name {
            $($(#[doc = $field_doc])* $field_visibility $field: $type,)*
        }

        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())*, "it has padding");

        // SAFETY: its fields are shared, and it has no padding.
        unsafe impl $crate::outside::Shared for $name {
            fn member(name: &str) -> String {
                format!("struct {} {name}", $c_name)
            }
        }

        impl $name {
            #[allow(dead_code)]
            pub fn c_definition() -> String {
                let mut text = format!("{}struct {} {{\n", concat!($("//", $doc, "\n"),*), $c_name);
                $(
                    let member = <$type as $crate::outside::Shared>::member(stringify!($field));
                    text += &format!("{}    {member};\n", concat!($("    //", $field_doc, "\n"),*));
                )*
                text + "};\n"
            }
        }
    };
}

/// Defines a module of numbers, whose `C_DEFINITION` is an enum of the same.
#[macro_export]
macro_rules! shared_numbers {
    ($visibility:vis mod $name:ident: $type:ty { $($constant:ident = $value:literal,)* }) => {
        #[allow(dead_code)]
        $visibility mod $name {
            $(pub const $constant: $type = $value;)*
            pub const C_DEFINITION: &str = concat!(
                "enum ", stringify!($name), " {\n", $("    ", stringify!($constant), " = ", $value, ",\n",)* "};\n"
            );
        }
    };
}
