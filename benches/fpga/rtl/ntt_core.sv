// The cyclic transform of N = 2^LogSize words, from and to natural order, on 2^LogUnits butterfly units. The two cores
// share their units, banks and sequencer, and differ only in the routing between them.
//
// While `busy` is low, the host loads a word or a twiddle in each cycle, or reads a word. It then raises `start` for a
// cycle, and waits until `busy` falls. The twiddles last for any number of transforms, and through a reset.
module ntt_core #(
    // 0 for Pease's transform without copies, and 1 for decimation in time.
    parameter int InPlace = 0,
    parameter int LogSize = 12,
    parameter int LogUnits = 4,
    parameter int Width = 32
) (
    input  logic               clock,
    input  logic               reset,
    // A prime of up to Width bits, which must not change during a transform.
    input  logic [  Width-1:0] modulus,
    input  logic               start,
    output logic               busy,

    input  logic [LogSize-1:0] index,
    // Makes `value`, which is below the modulus, word `index` of the input.
    input  logic               load_word,
    // Makes `value` and its Shoup's quotient entry `index` of the table that the routing's file describes.
    input  logic               load_twiddle,
    input  logic [  Width-1:0] value,
    input  logic [  Width-1:0] quotient,
    // Word `index` of the output, two cycles later.
    output logic [  Width-1:0] result
);
    localparam int Units = 2 ** LogUnits;
    localparam int Group = Units * Width;
    localparam int StageBits = $clog2(LogSize);
    localparam int StepBits = LogSize - LogUnits - 1;
    // Pease's core has two arrays of N words and N/2 twiddles. The other has one array and N twiddles.
    localparam int RowBits = StepBits + 1 - InPlace;
    localparam int TwiddleRowBits = StepBits + InPlace;

    if (StepBits < 1) begin : g_too_many_units
        $error("a core can have at most N/4 units");
    end

    // Both cores start from bit-reversed order, which costs only wires while the words are being loaded. The low bits
    // of a word's place choose its bank within a group, and the routing turns the rest into a row and a group.
    logic [LogSize-1:0] reversed, place;
    logic [StepBits:0] half_row;
    logic [Units-1:0] host_banks;
    logic [RowBits-1:0] host_row;
    logic host_group;

    for (genvar i = 0; i < LogSize; i++) begin : g_reverse
        assign reversed[i] = index[LogSize-1-i];
    end
    assign place = load_word ? reversed : index;
    assign half_row = place[LogSize-1:LogUnits];
    assign host_banks = Units'(1) << (place & LogSize'(Units - 1));

    // The routing names a step's rows. Their contents come a cycle later, and it has the units' operands a cycle after
    // that. A vector of words has one for each unit or bank, with the first in its lowest bits.
    logic active, reading, stall, writing;
    logic [StageBits-1:0] stage, write_stage;
    logic [StepBits-1:0] step, write_step;
    logic [RowBits-1:0] read_row;
    logic [TwiddleRowBits-1:0] twiddle_row;
    logic [2*Group-1:0] read_words, read_twiddles, twiddles;
    logic [Group-1:0] tops, bottoms, sums, differences;
    // For each of the two groups of banks: whether it stores results in this cycle, in which row, and which.
    logic [1:0] write_groups;
    logic [2*RowBits-1:0] write_rows;
    logic [2*Group-1:0] write_words;

    assign busy = active || write_groups != 0;

    sequencer #(.Stages(LogSize), .StepBits(StepBits)) sequencing (.start(start && !busy), .*);

    if (InPlace == 1) begin : g_dit
        dit_routing #(.LogSize(LogSize), .LogUnits(LogUnits), .Width(Width)) routing (.*);
    end else begin : g_pease
        pease_routing #(.LogSize(LogSize), .LogUnits(LogUnits), .Width(Width)) routing (.*);
        // Only a routing that stalls has to know when a step reads.
        logic unused_reading;
        assign {stall, unused_reading} = {1'b0, reading};
    end

    for (genvar u = 0; u < Units; u++) begin : g_unit
        butterfly #(.Width(Width)) unit (
            .clock,
            .modulus,
            .top(tops[u*Width+:Width]),
            .bottom(bottoms[u*Width+:Width]),
            .twiddle(twiddles[2*u*Width+:2*Width]),
            .sum(sums[u*Width+:Width]),
            .difference(differences[u*Width+:Width])
        );
    end

    for (genvar g = 0; g < 2; g++) begin : g_group
        bank_group #(.Banks(Units), .RowBits(RowBits), .Width(Width)) banks (
            .clock,
            .read_row(busy ? read_row : host_row),
            .read_words(read_words[g*Group+:Group]),
            .write_banks(busy ? {Units{write_groups[g]}} : load_word && host_group == 1'(g) ? host_banks : '0),
            .write_row(busy ? write_rows[g*RowBits+:RowBits] : host_row),
            .write_words(busy ? write_words[g*Group+:Group] : {Units{value}})
        );
    end

    bank_group #(.Banks(Units), .RowBits(TwiddleRowBits), .Width(2 * Width)) twiddle_banks (
        .clock,
        .read_row(twiddle_row),
        .read_words(read_twiddles),
        .write_banks(load_twiddle && !busy ? host_banks : '0),
        .write_row(half_row[TwiddleRowBits-1:0]),
        .write_words({Units{quotient, value}})
    );

    logic [2*Units-1:0] result_bank;
    logic [Width-1:0] chosen;

    always_comb begin
        chosen = '0;
        for (int bank = 0; bank < 2 * Units; bank++) begin
            chosen = chosen | (result_bank[bank] ? read_words[bank*Width+:Width] : '0);
        end
    end
    always_ff @(posedge clock) begin
        result_bank <= host_group ? {host_banks, Units'(0)} : {Units'(0), host_banks};
        result <= chosen;
    end
endmodule
