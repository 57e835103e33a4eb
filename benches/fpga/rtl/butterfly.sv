// One unit: top + factor * bottom and top - factor * bottom. Operands and results are in [0, modulus).
module butterfly #(
    parameter int Width = 32
) (
    input  logic               clock,
    input  logic [  Width-1:0] modulus,
    input  logic [  Width-1:0] top,
    input  logic [  Width-1:0] bottom,
    // Shoup's quotient in the upper half, and the factor in the lower.
    input  logic [2*Width-1:0] twiddle,
    output logic [  Width-1:0] sum,
    output logic [  Width-1:0] difference
);
    logic [Width-1:0] product, top_later;
    logic [Width:0] wide_sum, signed_difference;

    shoup_product #(.Width(Width)) multiplying (
        .clock, .modulus, .word(bottom), .factor(twiddle[0+:Width]), .quotient(twiddle[Width+:Width]), .product
    );
    delay #(.Width(Width), .Cycles(cycles::ShoupProduct)) waiting (.clock, .now(top), .later(top_later));

    always_ff @(posedge clock) begin
        wide_sum <= {1'b0, top_later} + {1'b0, product};
        signed_difference <= {1'b0, top_later} - {1'b0, product};
        difference <= signed_difference[Width-1:0] + (signed_difference[Width] ? modulus : '0);
    end
    correction #(.Width(Width)) correcting (.clock, .modulus, .value(wide_sum), .reduced(sum));
endmodule
