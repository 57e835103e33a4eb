// Repeats its input after a fixed number of cycles, which is at least one.
module delay #(
    parameter int Width = 1,
    parameter int Cycles = 1
) (
    input  logic             clock,
    input  logic [Width-1:0] now,
    output logic [Width-1:0] later
);
    logic [Cycles*Width-1:0] line;

    always_ff @(posedge clock) line <= (Cycles * Width)'({line, now});
    assign later = line[(Cycles-1)*Width+:Width];
endmodule
