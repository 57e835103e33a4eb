// Dual-port banks side by side, which share their addresses. In each cycle one port reads a row, which appears in the
// next cycle, and the other writes the chosen banks of any row. A row that is being written reads as it was before.
module bank_group #(
    parameter int Banks = 16,
    parameter int RowBits = 8,
    parameter int Width = 32
) (
    input  logic                   clock,
    input  logic [    RowBits-1:0] read_row,
    output logic [Banks*Width-1:0] read_words,
    input  logic [      Banks-1:0] write_banks,
    input  logic [    RowBits-1:0] write_row,
    input  logic [Banks*Width-1:0] write_words
);
    for (genvar bank = 0; bank < Banks; bank++) begin : g_bank
        // Synthesis would build shallow banks from LUTs, and the sizes' resources could then not be compared.
        (* ram_style = "block" *) logic [Width-1:0] words[2**RowBits];

        always_ff @(posedge clock) begin
            if (write_banks[bank]) words[write_row] <= write_words[bank*Width+:Width];
            read_words[bank*Width+:Width] <= words[read_row];
        end
    end
endmodule
