// Decimation in time, in place. In stage s, a butterfly reads and writes two words that lie 2^s apart.
//
// A row holds 2 * Units consecutive words, half of them in each group of banks. Up to stage LogUnits a step takes one
// row, and each stage pairs its words differently. In later stages both words of a butterfly are in the same bank.
// That conflict costs a step a second cycle: the tops are read and written first, and then the bottoms.
//
// Entry 2^s + k of the twiddle table is root^(k * N / 2^(s + 1)), for k < 2^s. With a run of entries for each stage,
// the units never compete for a bank of twiddles. ntt_core.sv describes the ports.
module dit_routing #(
    parameter int LogSize = 12,
    parameter int LogUnits = 4,
    parameter int Width = 32,
    localparam int StageBits = $clog2(LogSize),
    localparam int StepBits = LogSize - LogUnits - 1,
    localparam int RowBits = StepBits,
    localparam int Group = 2 ** LogUnits * Width
) (
    input  logic                 clock,
    input  logic                 reset,
    input  logic [   StepBits:0] half_row,
    output logic [  RowBits-1:0] host_row,
    output logic                 host_group,

    input  logic                 reading,
    input  logic [StageBits-1:0] stage,
    input  logic [ StepBits-1:0] step,
    output logic                 stall,
    output logic [  RowBits-1:0] read_row,
    output logic [   StepBits:0] twiddle_row,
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
    localparam int Units = 2 ** LogUnits;

    function automatic logic conflicts(input logic [StageBits-1:0] s);
        conflicts = s > StageBits'(LogUnits);
    endfunction

    // The row of step c's tops or bottoms in stage s. With a conflict, the lowest bit of c chooses the group.
    function automatic logic [RowBits-1:0] row_of(input logic [StageBits-1:0] s, input logic [StepBits-1:0] c,
                                                  input logic of_bottoms);
        logic [RowBits-1:0] distance, below;
        distance = RowBits'(1) << (s - StageBits'(LogUnits + 1));
        below = distance - 1'b1;
        row_of = conflicts(s) ? (c & ~below & ~distance) | (of_bottoms ? distance : '0) | (c >> 1 & below) : c;
    endfunction

    // The place in the row of unit u's top word, in a stage s that has no conflict.
    function automatic int top_of(input int s, input int u);
        top_of = (u >> s << (s + 1)) + u % 2 ** s;
    endfunction

    assign {host_row, host_group} = half_row;

    logic second_read, keep_tops, read_group;
    logic [StageBits-1:0] read_stage;
    logic [StepBits:0] first_twiddle_row;
    logic [Group-1:0] group_words;

    assign stall = reading && conflicts(stage) && !second_read;
    assign read_row = row_of(stage, step, second_read);
    assign first_twiddle_row = (StepBits + 1)'(1) << (stage - StageBits'(LogUnits));
    assign twiddle_row = conflicts(stage) ? first_twiddle_row | {1'b0, step} & (first_twiddle_row - 1'b1)
                                          : (StepBits + 1)'(stage == StageBits'(LogUnits));
    assign group_words = read_group ? read_words[Group+:Group] : read_words[0+:Group];

    always_ff @(posedge clock) {second_read, keep_tops, read_group, read_stage} <= {stall, second_read, step[0], stage};

    for (genvar u = 0; u < Units; u++) begin : g_unit
        always_ff @(posedge clock) begin
            if (!keep_tops) tops[u*Width+:Width] <= group_words[u*Width+:Width];
            bottoms[u*Width+:Width] <= group_words[u*Width+:Width];
            twiddles[2*u*Width+:2*Width] <= read_twiddles[2*u*Width+:2*Width];
            for (int s = 0; s <= LogUnits; s++) begin
                if (read_stage == StageBits'(s)) begin
                    tops[u*Width+:Width] <= read_words[top_of(s, u)*Width+:Width];
                    bottoms[u*Width+:Width] <= read_words[(top_of(s, u)+2**s)*Width+:Width];
                    twiddles[2*u*Width+:2*Width] <= read_twiddles[2*((2**s+u%2**s)%Units)*Width+:2*Width];
                end
            end
        end
    end

    // With a conflict the differences wait for a cycle, in which the units have no other results.
    logic second_write, held_group;
    logic [RowBits-1:0] held_row;
    logic [Group-1:0] held_differences;

    always_ff @(posedge clock) begin
        second_write <= !reset && writing && conflicts(write_stage);
        held_group <= write_step[0];
        held_row <= row_of(write_stage, write_step, 1'b1);
        held_differences <= differences;
    end

    always_comb begin
        write_groups = !writing ? 2'b00 : conflicts(write_stage) ? 2'b01 << write_step[0] : 2'b11;
        write_rows = {2{row_of(write_stage, write_step, 1'b0)}};
        write_words = {2{sums}};
        for (int s = 0; s <= LogUnits; s++) begin
            for (int u = 0; u < Units; u++) begin
                if (write_stage == StageBits'(s)) begin
                    write_words[top_of(s, u)*Width+:Width] = sums[u*Width+:Width];
                    write_words[(top_of(s, u)+2**s)*Width+:Width] = differences[u*Width+:Width];
                end
            end
        end
        if (second_write) begin
            write_groups = 2'b01 << held_group;
            write_rows = {2{held_row}};
            write_words = {2{held_differences}};
        end
    end
endmodule
