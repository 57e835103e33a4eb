
# A project that is refused may go on to build a stock SEAL of its own, so the warning is given under QUIET too.
if(PACKAGE_FIND_VERSION AND NOT PACKAGE_VERSION_COMPATIBLE)
    set(series "${PACKAGE_FIND_VERSION_MAJOR}.${PACKAGE_FIND_VERSION_MINOR}")
    set(remedy "SEAL_DIR=<a source tree of SEAL ${series}>")
    if(series MATCHES "^(3\\.7|4\\.0)$")
        set(remedy "SEAL_VERSION=${series}")
    endif()
    message(WARNING "This sealjet has SEAL ${PACKAGE_VERSION}, and the project asks for ${PACKAGE_FIND_VERSION}, so it is "
        "not used. Ask for ${PACKAGE_VERSION} in find_package, or run `make install ${remedy}` in sealjet's checkout.")
endif()
