// word * factor mod modulus, in [0, modulus), for any word and a factor below the modulus. `quotient` has to be
// floor(factor * 2^Width / modulus).
module shoup_product #(
    parameter int Width = 32
) (
    input  logic             clock,
    input  logic [Width-1:0] modulus,
    input  logic [Width-1:0] word,
    input  logic [Width-1:0] factor,
    input  logic [Width-1:0] quotient,
    output logic [Width-1:0] product
);
    logic [Width-1:0] estimate, unused_fraction;
    // The estimate may be one too small, which leaves a remainder in [0, 2 * modulus). These have one bit more than a
    // word, so that the modulus can fill the word.
    logic [Width:0] whole, whole_later, multiple, remainder;

    multiplier #(.Width(Width)) estimating (.clock, .a(word), .b(quotient), .product({estimate, unused_fraction}));
    multiplier #(.Width(Width), .Bits(Width + 1)) by_factor (.clock, .a(word), .b(factor), .product(whole));
    multiplier #(.Width(Width), .Bits(Width + 1)) by_modulus (.clock, .a(estimate), .b(modulus), .product(multiple));
    delay #(.Width(Width + 1), .Cycles(cycles::Multiplier)) waiting (.clock, .now(whole), .later(whole_later));

    always_ff @(posedge clock) remainder <= whole_later - multiple;
    correction #(.Width(Width)) correcting (.clock, .modulus, .value(remainder), .reduced(product));
endmodule
