// Counts a transform's stages and their steps. In a step every unit starts one butterfly.
module sequencer #(
    parameter int Stages = 12,
    parameter int StepBits = 7,
    localparam int StageBits = $clog2(Stages)
) (
    input  logic                 clock,
    input  logic                 reset,
    input  logic                 start,
    output logic                 active,
    // The step that reads from the banks now. `stall` gives it another cycle.
    output logic                 reading,
    output logic [StageBits-1:0] stage,
    output logic [ StepBits-1:0] step,
    input  logic                 stall,
    // The step whose results leave the units now.
    output logic                 writing,
    output logic [StageBits-1:0] write_stage,
    output logic [ StepBits-1:0] write_step
);
    // A step's results can be read in the cycle after they are written. A bank conflict writes some of them a cycle
    // later, but its stalls hold the next stage back by at least as much.
    localparam int Turnaround = cycles::Step + 1;
    // In both cores, step c needs no result from beyond step c + HalfStage of the stage before. A stage can therefore
    // start while the pipeline still holds the end of the last one, unless half a stage is shorter than the pipeline.
    localparam int HalfStage = 2 ** (StepBits - 1);
    localparam int Pause = Turnaround > HalfStage ? Turnaround - HalfStage : 0;
    localparam int PauseBits = $clog2(Pause + 2);

    logic running, advance;
    logic [PauseBits-1:0] pause;
    logic [cycles::Step-1:0] in_flight;

    assign reading = running && pause == 0;
    assign advance = reading && !stall;
    assign writing = in_flight[cycles::Step-1];
    assign active = running || in_flight != 0;

    always_ff @(posedge clock) begin
        in_flight <= {in_flight[cycles::Step-2:0], advance};
        if (!running) begin
            running <= start;
            {stage, step, pause} <= '0;
        end else if (pause != 0) begin
            pause <= pause - 1'b1;
        end else if (advance) begin
            {stage, step} <= {stage, step} + 1'b1;
            if (&step) begin
                running <= stage != StageBits'(Stages - 1);
                pause <= PauseBits'(Pause);
            end
        end
        if (reset) {running, in_flight} <= '0;
    end

    delay #(.Width(StageBits + StepBits), .Cycles(cycles::Step)) following (
        .clock, .now({stage, step}), .later({write_stage, write_step})
    );
endmodule
