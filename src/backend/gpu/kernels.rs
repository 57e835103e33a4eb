//! The catalogue of kernels: each one's name, its source file and its parameters.

use super::driver::Address;
use super::params::*;

/// A kernel of the catalogue. Column kernels and those of whole limbs come in one variant for each degree.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    entry: usize,
    log_rows: u32,
}

/// A kernel that takes `Params`.
pub struct Typed<Params> {
    entry: usize,
    params: std::marker::PhantomData<Params>,
}

struct Entry {
    name: &'static str,
    file: &'static str,
    by_degree: bool,
}

/// `log N - 9` is at most this.
const MOST_LOG_ROWS: u32 = 8;

impl<Params> Typed<Params> {
    pub fn for_degree(&self, log_degree: u32) -> Kernel {
        Kernel { entry: self.entry, log_rows: if CATALOGUE[self.entry].by_degree { log_degree - LOG_ROW } else { 0 } }
    }
}

impl Kernel {
    /// One more than the largest [`Self::number`].
    pub const COUNT: usize = CATALOGUE.len() * (MOST_LOG_ROWS as usize + 1);

    pub fn number(self) -> usize {
        self.entry * (MOST_LOG_ROWS as usize + 1) + self.log_rows as usize
    }

    pub fn name(self) -> String {
        match (CATALOGUE[self.entry].name, self.log_rows) {
            (name, 0) => name.to_owned(),
            (name, log_rows) => format!("{name}_{log_rows}"),
        }
    }

    /// The stem of the file in `kernels/` that defines it.
    pub fn file(self) -> &'static str {
        CATALOGUE[self.entry].file
    }
}

macro_rules! catalogue {
    ($($file:literal, by_degree: $by_degree:literal { $($constant:ident = $name:ident($params:ty);)* })*) => {
        #[allow(non_camel_case_types)]
        enum Position { $($($name,)*)* }

        $($(pub const $constant: Typed<$params> =
            Typed { entry: Position::$name as usize, params: std::marker::PhantomData };)*)*

        const CATALOGUE: &[Entry] = &[$($(Entry { name: stringify!($name), file: $file, by_degree: $by_degree },)*)*];

        /// The compiled kernels of each file.
        #[cfg(feature = "cuda")]
        pub static IMAGES: &[(&str, &[u8])] =
            &[$(($file, include_bytes!(concat!(env!("OUT_DIR"), "/kernels/", $file, ".fatbin"))),)*];
    };
}

// A name that ends in x1, x2 or x4 counts the teams of a block.
catalogue! {
    "behz", by_degree: false {
        EXTEND = extend(Extend);
        SCALE_AND_FLOOR = scale_and_floor(Floor);
        CONVERT = convert(Convert);
    }
    "pointwise", by_degree: false {
        COMBINE = combine(Combine);
        TENSOR = tensor(Tensor);
        TENSOR_2X2 = tensor_2x2(Tensor);
        MULTIPLY_WORDS = multiply_words(MultiplyWords);
        PERMUTE = permute(Permute);
        DIVIDE_WORDS = divide_words(DivideWords);
        LIFT = lift(LiftPlain);
        ADD_SCALED_PLAIN = add_scaled_plain(AddScaledPlain);
        FILL = fill(Fill);
        ROUND_POINTS = round_points(RoundPoints);
        SCAN = scan(Scan);
    }
    "product_rows", by_degree: false {
        PRODUCT_ROWS = product_rows(ProductRows);
        PAIR_PRODUCT_ROWS = pair_product_rows(PairProductRows);
    }
    "slots", by_degree: false {
        PLACE_SLOTS = place_slots(Slots);
        GATHER_SLOTS = gather_slots(Slots);
        FFT_ROUND = fft_round(FftRound);
        COMPOSE = compose(Compose);
    }
    "switch_columns", by_degree: true {
        SPREAD_DIGITS = spread_digits(SpreadDigits);
        SPREAD_REMAINDERS = spread_remainders(SpreadRemainders);
        DIVIDE_COLUMNS = divide_columns(Quotient);
    }
    "switch_rows", by_degree: false {
        KEY_PRODUCT_X2 = key_product_x2(KeyProduct);
        KEY_PRODUCT_X4 = key_product_x4(KeyProduct);
        DIVIDE_ROWS = divide_rows(Quotient);
    }
    "transform_columns", by_degree: true {
        FORWARD_COLUMNS = forward_columns(ForwardColumns);
        INVERSE_COLUMNS = inverse_columns(InverseColumns);
    }
    "transform_rows", by_degree: false {
        EXPAND_TWIDDLES = expand_twiddles(Address);
        FORWARD_ROWS_X1 = forward_rows_x1(TransformRows);
        FORWARD_ROWS_X2 = forward_rows_x2(TransformRows);
        INVERSE_ROWS_X1 = inverse_rows_x1(TransformRows);
        INVERSE_ROWS_X2 = inverse_rows_x2(TransformRows);
    }
    "whole_limbs", by_degree: true {
        FORWARD_LIMBS = forward_limbs(WholeLimbs);
        INVERSE_LIMBS = inverse_limbs(WholeLimbs);
        MULTIPLY_LIMBS = multiply_limbs(WholeLimbs);
    }
}
