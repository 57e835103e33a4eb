/* Stops the link of an object file that was compiled against stock SEAL's headers, whose classes are smaller. Linkers
   print the name of this file, which scripts/archive.py adds to the archive.

   seal_patch/linking.toml gives two of SEAL's variables other names. Code that makes a ciphertext, a plaintext or a
   key, or that takes the default pool, uses at least one of them. Here the stock names become thread-local variables,
   so that ld and gold refuse an ordinary reference, even from code that they are going to drop. lld lets that pass, but
   refuses a reference into a section that is discarded. With no reference nothing happens, so --whole-archive works. */

.section .sealjet.compiled_against_stock_SEAL_headers, "aweT", %nobits
.irp name, _ZN4seal13parms_id_zeroE, _ZN4seal4util16global_variables18global_memory_poolE
    .globl \name
    .hidden \name
    .type \name, %tls_object
    \name: .zero 1
.endr

.section .note.GNU-stack, "", %progbits
