/* C has no `catch`, but any frame may name a personality routine, which the unwinder asks what to
 * do there. See the Itanium C++ ABI, "Exception Handling", level I. */
#include "os/exceptions.h"

#include "base/critical_section.h"

#include <unwind.h>

static HANDLER_LOCAL struct _Unwind_Exception *volatile caught;

_Unwind_Reason_Code exceptions_personality(int version, _Unwind_Action actions,
                                           _Unwind_Exception_Class kind,
                                           struct _Unwind_Exception *exception,
                                           struct _Unwind_Context *frame);

/* The frame is installed unchanged, so it goes on as if its call had returned. A thread that is
 * being cancelled is let through. */
__attribute__((used)) _Unwind_Reason_Code
exceptions_personality(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                       struct _Unwind_Exception *exception, struct _Unwind_Context *frame) {
    (void)version, (void)kind, (void)frame;
    if (actions & _UA_FORCE_UNWIND) return _URC_CONTINUE_UNWIND;
    if (actions & _UA_SEARCH_PHASE) return _URC_HANDLER_FOUND;
    caught = exception;
    return _URC_INSTALL_CONTEXT;
}

__attribute__((noinline)) bool call_catching(void (*function)(const neap_batch *),
                                             const neap_batch *batch) {
    /* 0x1b: the routine's address is given as a signed 32-bit offset. */
    __asm__ volatile(".cfi_personality 0x1b, exceptions_personality");
    function(batch);
    struct _Unwind_Exception *exception = caught;
    if (!exception) return true;
    caught = NULL;
    if (exception->exception_cleanup)
        exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
    return false;
}
