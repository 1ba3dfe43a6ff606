/* The kernel that calls Python: see calls.h. build_ffi.py compiles this after calls.c. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define PATIENCE_NS 500000000 /* for a callback that holds up a deletion or the exit, and may never return */

static void tfc_adopt_thread(void); /* CFFI keeps a Python thread state for each thread that has called this */

static PyObject *python_run, *python_drop, *python_report;
static atomic_bool is_stopped;
static atomic_int busy_threads; /* those inside a callback or a deletion */
static atomic_int taken_pool_threads;
static __thread int callback_depth;
static __thread bool is_adopted, is_of_pool;

/* Python ends a thread that asks for the GIL during its shutdown, and unwinding TensorFlow's frames would abort. */
static void sleep_for_ever(void* unused) {
  for (;;) pause();
}

/* Calls `work` with the GIL, and with denormals as Python has them elsewhere. False once callbacks are stopped. */
static bool in_python(void (*work)(void*), void* argument) {
  busy_threads++;
  if (is_stopped) {
    busy_threads--;
    /* Until the shutdown has begun, a daemon thread would get the error, and print it. */
    for (int64_t deadline = now_ns() + 2 * PATIENCE_NS; Py_IsInitialized() && now_ns() < deadline;) usleep(1000);
    return false;
  }
  uint64_t float_mode = get_float_mode();
  set_float_mode(float_mode & ~(uint64_t)FLUSH_DENORMALS);
  callback_depth++;
  pthread_cleanup_push(sleep_for_ever, NULL);
  if (!PyGILState_GetThisThreadState()) {
    char name[16];
    /* Older libraries do not name their threads, so any of those may be the pool's. */
    is_of_pool = pthread_getname_np(pthread_self(), name, sizeof name) || !starts_with(name, sizeof name, "tf_") ||
                 starts_with(name, sizeof name, "tf_Compute");
    is_adopted = true;
    tfc_adopt_thread();
  }
  is_borrowed_thread = is_adopted;
  taken_pool_threads += is_of_pool;
  PyGILState_STATE gil = PyGILState_Ensure();
  work(argument);
  PyGILState_Release(gil);
  pthread_cleanup_pop(false);
  taken_pool_threads -= is_of_pool;
  if (!--callback_depth) is_borrowed_thread = false;
  set_float_mode(float_mode);
  busy_threads--;
  return true;
}

int tfc_taken_pool_threads(void) { return taken_pool_threads; }

/* Tickets */

static void call_drop(void* ticket) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyObject* result = PyObject_CallFunction(python_drop, "L", (long long)*(int64_t*)ticket);
  if (!result && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  Py_XDECREF(result);
  PyErr_Restore(type, error, traceback);
}

static void drop_ticket(void* ticket, size_t size, void* unused) {
  in_python(call_drop, ticket);
  free(ticket);
}

static TF_Tensor* new_ticket(int64_t number) {
  void* data;
  if (posix_memalign(&data, ALIGNMENT, sizeof number)) return NULL;
  return TF_NewTensor(TF_INT64, NULL, 0, memcpy(data, &number, sizeof number), sizeof number, drop_ticket, NULL);
}

/* The kernel */

typedef struct {
  tfc_invocation call;
  TF_Status* status;
} invocation;

static void report_exception(invocation* self) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback) PyException_SetTraceback(error, traceback);
  PyObject* report = PyObject_CallFunction(python_report, "NO", PyLong_FromVoidPtr(&self->call), error);
  int code = TF_CANCELLED;
  const char* message = "A Python callback failed, and then the report of that did";
  if (!report && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  if (!report || !PyArg_ParseTuple(report, "iy", &code, &message)) PyErr_Clear();
  TF_SetStatus(self->status, code, message);
  Py_XDECREF(report);
  Py_XDECREF(type);
  Py_XDECREF(error);
  Py_XDECREF(traceback);
}

/* The outputs are copied here, since each call from Python into C would give up the GIL and wait for it again. */
static void call_run(void* argument) {
  invocation* self = argument;
  tfc_invocation* call = &self->call;
  PyObject* arrays = PyObject_CallFunction(python_run, "N", PyLong_FromVoidPtr(call));
  if (!arrays) return report_exception(self);
  for (int i = 0; i < call->num_outputs; i++) {
    tfc_value* output = &call->outputs[i];
    output->tensor = call->ticket && i == call->num_outputs - 1
                         ? new_ticket(call->ticket)
                         : tfc_new_tensor(output->dtype, output->dims, output->rank, output->data, output->size);
    if (!output->tensor) TF_SetStatus(self->status, TF_RESOURCE_EXHAUSTED, "Cannot allocate a callback's result");
  }
  Py_DECREF(arrays);
}

static void compute(void* token, TF_OpKernelContext* context) {
  invocation self = {{.num_inputs = TF_NumInputs(context), .num_outputs = TF_NumOutputs(context)}, TF_NewStatus()};
  tfc_invocation* call = &self.call;
  int count = call->num_inputs + call->num_outputs;
  tfc_value* values = token ? calloc(count + 1, sizeof *values) : NULL;
  if (values) {
    memcpy(call->token, token, sizeof call->token);
    call->inputs = values;
    call->outputs = values + call->num_inputs;
  } else {
    TF_SetStatus(self.status, TF_RESOURCE_EXHAUSTED, "Cannot allocate a callback's arguments");
  }
  for (int i = 0; i < call->num_inputs && !TF_GetCode(self.status); i++) {
    TF_Tensor* tensor;
    TF_GetInput(context, i, &tensor, self.status);
    if (TF_GetCode(self.status)) break;
    leave_unread(&values[i], tensor);
    values[i].data = TF_TensorData(tensor);
    values[i].size = TF_TensorByteSize(tensor);
  }
  if (!TF_GetCode(self.status) && !in_python(call_run, &self)) {
    TF_SetStatus(self.status, TF_CANCELLED, "A Python callback cannot run while the interpreter exits");
  }
  for (int i = 0; i < call->num_outputs && !TF_GetCode(self.status); i++) {
    TF_SetOutput(context, i, call->outputs[i].tensor, self.status);
  }
  if (TF_GetCode(self.status)) TF_OpKernelContext_Failure(context, self.status);
  for (int i = 0; values && i < count; i++) {
    if (values[i].tensor) TF_DeleteTensor(values[i].tensor);
  }
  free(values);
  TF_DeleteStatus(self.status);
}

static void* read_token(TF_OpKernelConstruction* construction) {
  int64_t* token = calloc(2, sizeof *token);
  TF_Status* status = TF_NewStatus();
  if (token) TF_OpKernelConstruction_GetAttrInt64List(construction, "token", token, 2, status);
  TF_DeleteStatus(status);
  return token;
}

TF_KernelBuilder* tfc_new_callback_kernel(const char* op_type) {
  return TF_NewKernelBuilder(op_type, "CPU", read_token, compute, free);
}

void tfc_give_unknown_shapes(TF_OpDefinitionBuilder* op) {
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
}

/* Deleting a session or an iterator waits for its prefetching threads. One of those may be in a callback that never
   returns, or be the very thread on which Python's collector asks for the deletion. So it gets a thread of its own. */

static void (*library_delete_handle)(TFE_TensorHandle*);
static void (*library_delete_session)(TF_Session*, TF_Status*);

static void* finish_handle(void* handle) {
  library_delete_handle(handle);
  busy_threads--;
  return NULL;
}

static void* finish_session(void* session) {
  TF_Status* status = TF_NewStatus();
  library_delete_session(session, status);
  TF_DeleteStatus(status);
  busy_threads--;
  return NULL;
}

static void delete_aside(void* (*finish)(void*), void* object) {
  if (is_stopped && busy_threads) return; /* the process is about to end */
  pthread_t thread;
  busy_threads++;
  if (is_stopped || pthread_create(&thread, NULL, finish, object)) {
    finish(object);
    return;
  }
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NS) / 1000000000;
  deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NS) % 1000000000;
  if (pthread_timedjoin_np(thread, NULL, &deadline)) pthread_detach(thread);
}

static void delete_handle(TFE_TensorHandle* handle) {
  if (handle && TFE_TensorHandleDataType(handle) == TF_RESOURCE) return delete_aside(finish_handle, handle);
  library_delete_handle(handle);
}

static void delete_session(TF_Session* session, TF_Status* unused) { delete_aside(finish_session, session); }

static void forget_other_threads(void) { busy_threads = callback_depth; }

void tfc_start_callbacks(void* run, void* drop, void* report) {
  python_run = run, python_drop = drop, python_report = report;
  if (library_delete_handle) return;
  library_delete_handle = TFE_DeleteTensorHandle, library_delete_session = TF_DeleteSession;
  TFE_DeleteTensorHandle = delete_handle, TF_DeleteSession = delete_session;
  pthread_atfork(NULL, NULL, forget_other_threads);
}

void tfc_stop_callbacks(void* unused) {
  is_stopped = true;
  for (int64_t deadline = now_ns() + PATIENCE_NS; busy_threads && now_ns() < deadline;) usleep(1000);
}
