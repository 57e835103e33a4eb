// Steps whose result is transparent, or nearly so, by a route that only the shadows can foresee.
#pragma once

namespace tests::short_programs {

class Operands;

/// Makes one value twice, takes one of the two on a detour, treats both alike, and subtracts them.
void subtract_twins(Operands &o);

/// Subtracts the two sides of an identity, on operands that may have been rounded.
void subtract_sides(Operands &o);

/// The same for CKKS products with encodings that add up to zero.
void subtract_encodings(Operands &o);

} // namespace tests::short_programs
