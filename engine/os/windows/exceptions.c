/* C has no `catch`, but any frame may name a handler, which Windows asks what to do there. */
#include "os/exceptions.h"

#include "base/critical_section.h"
#include "os/windows/win32.h"

#include <unwind.h>

static const DWORD THROWN_BY_MICROSOFT_CXX = 0xe06d7363;

static HANDLER_LOCAL struct _Unwind_Exception *volatile caught;
static HANDLER_LOCAL volatile bool threw;

/* The frame is installed unchanged, so it goes on as if its call had returned. */
static _Unwind_Reason_Code personality(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class kind,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *frame) {
    (void)version, (void)kind, (void)frame;
    if (actions & _UA_FORCE_UNWIND) return _URC_CONTINUE_UNWIND;
    if (actions & _UA_SEARCH_PHASE) return _URC_HANDLER_FOUND;
    caught = exception;
    threw = true;
    return _URC_INSTALL_CONTEXT;
}

EXCEPTION_DISPOSITION exceptions_handler(EXCEPTION_RECORD *record, void *frame, CONTEXT *registers,
                                         DISPATCHER_CONTEXT *dispatch);

__attribute__((used)) EXCEPTION_DISPOSITION exceptions_handler(EXCEPTION_RECORD *record,
                                                               void *frame, CONTEXT *registers,
                                                               DISPATCHER_CONTEXT *dispatch) {
    if (record->ExceptionCode == THROWN_BY_MICROSOFT_CXX &&
        !(record->ExceptionFlags & EXCEPTION_UNWINDING)) {
        threw = true;
        RtlUnwindEx(frame, (void *)dispatch->ControlPc, record, NULL, registers,
                    dispatch->HistoryTable);
    }
    return _GCC_specific_handler(record, frame, registers, dispatch, personality);
}

__attribute__((noinline)) bool call_catching(void (*function)(const neap_batch *),
                                             const neap_batch *batch) {
    __asm__ volatile(".seh_handler exceptions_handler, @except, @unwind");
    function(batch);
    if (!threw) return true;
    struct _Unwind_Exception *exception = caught;
    threw = false;
    caught = NULL;
    if (exception && exception->exception_cleanup)
        exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
    return false;
}
