// The shared library lacks the stock names of two variables, so an object file that was compiled against stock SEAL's
// headers fails to link with it. The GNU linkers print these sections when they meet such a name.
asm(R"(
.irp name, _ZN4seal13parms_id_zeroE, _ZN4seal4util16global_variables18global_memory_poolE
    .pushsection .gnu.warning.\name, "R"
    .string "sealjet: this object file was compiled_against_stock_SEAL_headers, and has to be recompiled"
    .popsection
.endr
)");
