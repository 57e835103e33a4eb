// Takes a value from [0, 2 * modulus) to [0, modulus), in one cycle.
module correction #(
    parameter int Width = 32
) (
    input  logic             clock,
    input  logic [Width-1:0] modulus,
    input  logic [  Width:0] value,
    output logic [Width-1:0] reduced
);
    // The excess is in [-modulus, modulus), so its top bit is its sign.
    logic [Width:0] excess;

    assign excess = value - {1'b0, modulus};
    always_ff @(posedge clock) reduced <= excess[Width] ? value[Width-1:0] : excess[Width-1:0];
endmodule
