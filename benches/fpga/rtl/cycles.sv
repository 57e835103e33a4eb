// The cycles from each pipelined module's operands to its result. All of them take new operands in every cycle.
package cycles;
    localparam int Multiplier = 3;
    localparam int ShoupProduct = 2 * Multiplier + 2;
    localparam int Butterfly = ShoupProduct + 2;
    // From asking the banks for a row to the butterflies' results: the banks and the routing each add a register.
    localparam int Step = 2 + Butterfly;
endpackage
