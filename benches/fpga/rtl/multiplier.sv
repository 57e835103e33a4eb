// The low `Bits` bits of a product. It is cut into tiles of 24 by 17 bits, the most that a DSP48E1 takes unsigned, so
// that registers can stand between the tiles and their sums. Synthesis drops the tiles that lie above `Bits`.
module multiplier #(
    parameter int Width = 32,
    parameter int Bits = 2 * Width
) (
    input  logic             clock,
    input  logic [Width-1:0] a,
    input  logic [Width-1:0] b,
    output logic [ Bits-1:0] product
);
    localparam int TileA = 24;
    localparam int TileB = 17;
    localparam int Tile = TileA + TileB;
    localparam int Columns = (Width + TileA - 1) / TileA;
    localparam int Rows = (Width + TileB - 1) / TileB;
    localparam int Row = Columns * TileA + TileB;

    logic [Columns*TileA-1:0] padded_a;
    logic [Rows*TileB-1:0] padded_b;
    logic [Rows*Row-1:0] rows;
    logic [Bits-1:0] total;

    assign padded_a = (Columns * TileA)'(a);
    assign padded_b = (Rows * TileB)'(b);

    for (genvar r = 0; r < Rows; r++) begin : g_row
        logic [Columns*Tile-1:0] tiles;
        logic [Row-1:0] sum;

        for (genvar c = 0; c < Columns; c++) begin : g_tile
            always_ff @(posedge clock) tiles[c*Tile+:Tile] <= padded_a[c*TileA+:TileA] * padded_b[r*TileB+:TileB];
        end
        always_comb begin
            sum = '0;
            for (int c = 0; c < Columns; c++) sum = sum + (Row'(tiles[c*Tile+:Tile]) << c * TileA);
        end
        always_ff @(posedge clock) rows[r*Row+:Row] <= sum;
    end

    always_comb begin
        total = '0;
        for (int r = 0; r < Rows; r++) total = total + (Bits'(rows[r*Row+:Row]) << r * TileB);
    end
    always_ff @(posedge clock) product <= total;
endmodule
