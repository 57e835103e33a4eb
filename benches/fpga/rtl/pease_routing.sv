// Pease's transform without copies. In every stage, butterfly r reads words 2r and 2r + 1 of one array, and writes
// words r and r + N/2 of the other. The top bit of a row's address tells the arrays apart, so nothing moves when they
// change roles.
//
// A row holds 2 * Units consecutive words, half of them in each group of banks. A step's sums and its differences lie
// N/2 apart, and would meet in one group. The rows from word N/2 on therefore have their groups exchanged.
//
// Entry k of the twiddle table is root^k, for k < N/2. ntt_core.sv describes the ports.
module pease_routing #(
    parameter int LogSize = 12,
    parameter int LogUnits = 4,
    parameter int Width = 32,
    localparam int StageBits = $clog2(LogSize),
    localparam int StepBits = LogSize - LogUnits - 1,
    localparam int RowBits = StepBits + 1,
    localparam int Group = 2 ** LogUnits * Width
) (
    input  logic                 clock,
    input  logic                 load_word,
    input  logic [   StepBits:0] half_row,
    output logic [  RowBits-1:0] host_row,
    output logic                 host_group,

    input  logic [StageBits-1:0] stage,
    input  logic [ StepBits-1:0] step,
    output logic [  RowBits-1:0] read_row,
    output logic [ StepBits-1:0] twiddle_row,
    input  logic [  2*Group-1:0] read_words,
    input  logic [  2*Group-1:0] read_twiddles,
    output logic [    Group-1:0] tops,
    output logic [    Group-1:0] bottoms,
    output logic [  2*Group-1:0] twiddles,

    input  logic                 writing,
    input  logic [StageBits-1:0] write_stage,
    input  logic [ StepBits-1:0] write_step,
    input  logic [    Group-1:0] sums,
    input  logic [    Group-1:0] differences,
    output logic [          1:0] write_groups,
    output logic [2*RowBits-1:0] write_rows,
    output logic [  2*Group-1:0] write_words
);
    // The input is in array 0, and each stage moves it to the other array.
    assign host_row = {!load_word && LogSize % 2 == 1, half_row[StepBits:1]};
    assign host_group = half_row[0] ^ half_row[StepBits];

    // In stage s, butterfly r takes the entry whose index has the top s bits of r, and zeros below them. The index's
    // high bits are those of the step, and choose the row. Its low bits are those of the unit, and choose the bank.
    assign read_row = {stage[0], step};
    assign twiddle_row = step & ~({StepBits{1'b1}} >> stage);

    logic exchanged;
    logic [StageBits-1:0] read_stage;
    logic [2*Group-1:0] row;

    always_ff @(posedge clock) {exchanged, read_stage} <= {step[StepBits-1], stage};
    assign row = exchanged ? {read_words[0+:Group], read_words[Group+:Group]} : read_words;

    for (genvar u = 0; u < 2 ** LogUnits; u++) begin : g_unit
        always_ff @(posedge clock) begin
            {bottoms[u*Width+:Width], tops[u*Width+:Width]} <= row[2*u*Width+:2*Width];
            twiddles[2*u*Width+:2*Width] <= read_twiddles[0+:2*Width];
            for (int zeros = 0; zeros < LogUnits; zeros++) begin
                if (read_stage == StageBits'(LogSize - 1 - zeros)) begin
                    twiddles[2*u*Width+:2*Width] <= read_twiddles[2*(u>>zeros<<zeros)*Width+:2*Width];
                end
            end
        end
    end

    logic [RowBits-1:0] sum_row, difference_row;

    assign sum_row = {!write_stage[0], write_step >> 1};
    assign difference_row = sum_row | RowBits'(2 ** (StepBits - 1));
    assign write_groups = {2{writing}};
    assign write_rows = write_step[0] ? {sum_row, difference_row} : {difference_row, sum_row};
    assign write_words = write_step[0] ? {sums, differences} : {differences, sums};

    // Every stage writes alike, so only the stage's parity matters there.
    logic unused_stage_bits;
    assign unused_stage_bits = ^write_stage;
endmodule
