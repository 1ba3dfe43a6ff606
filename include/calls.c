/* The call layer: see calls.h. build_ffi.py compiles this after the API's function pointers. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define ALIGNMENT 64
#define MAX_RANK 254
#define STRING_SIZE 24 /* sizeof(TF_TString) */
#define MAX_INLINE_STRING 22
#define TF_CANCELLED 1
#define TF_INVALID_ARGUMENT 3
#define TF_RESOURCE_EXHAUSTED 8
#define TF_INTERNAL 13
#define HUGE_PAGE ((size_t)2 << 20)

/* Loading */

static FILE* real_stderr;
static bool drops_notices;

static bool starts_with(const char* text, size_t size, const char* prefix) {
  return size >= strlen(prefix) && !memcmp(text, prefix, strlen(prefix));
}

/* The library writes each message in one piece. */
static ssize_t write_filtered(void* unused, const char* text, size_t size) {
  bool is_notice = starts_with(text, size, "I0000 ") || starts_with(text, size, "WARNING: All log messages before");
  return drops_notices && is_notice ? size : fwrite(text, 1, size, real_stderr);
}

/* The library's initializers log before it has read its log level. Filtering C's stream, and not the descriptor, lets
   everything else through at once: other threads' output, and the last words of a library that aborts. */
static void* open_library(const char* path, bool quiet) {
  static FILE* filter; /* never closed, as an initializer may have kept it */
  if (quiet && !filter && (filter = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_filtered}))) {
    setvbuf(filter, NULL, _IONBF, 0);
  }
  real_stderr = stderr;
  if ((drops_notices = quiet && filter)) stderr = filter;
  /* Unloading the library crashes in its exit handlers, hence RTLD_NODELETE. */
  void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  stderr = real_stderr;
  drops_notices = false;
  return library;
}

/* The C API has no way to keep one run off the intra-op threads. A build may hide these C++ functions. */
static int (*get_max_parallelism)(void);
static void (*set_max_parallelism)(int);

const char* tfc_bind(const char* path, bool quiet) {
  void* library = open_library(path, quiet);
  const char* missing = NULL;
  if (!library) {
    TF_Version = NULL;
    return dlerror();
  }
#define BIND(name) \
  if (!(*(void**)&name = dlsym(library, #name)) && !missing) missing = "it lacks " #name;
  BIND_ALL
  *(void**)&get_max_parallelism = dlsym(library, "_ZN10tensorflow26GetPerThreadMaxParallelismEv");
  *(void**)&set_max_parallelism = dlsym(library, "_ZN10tensorflow26SetPerThreadMaxParallelismEi");
  return missing;
}

const char* tfc_version(void) { return TF_Version ? TF_Version() : NULL; }

/* Tensors */

static TF_TString* string_at(void* data, size_t index) { return (TF_TString*)((char*)data + index * STRING_SIZE); }

/* TF_DeleteTensor frees strings only when it drops the last reference, so the buffer has to free them itself. */
static void free_strings(void* data, size_t size, void* unused) {
  for (size_t i = 0; i < size / STRING_SIZE; i++) TF_StringDealloc(string_at(data, i));
  free(data);
}

/* The bytes of a bytes object or of valid text, which end in a NUL, or else NULL. Needs the GIL. */
static const char* text_of(PyObject* object, Py_ssize_t* size) {
  char* text = NULL;
  if (!object) return NULL;
  if (PyBytes_CheckExact(object) || !PyUnicode_Check(object)) {
    PyBytes_AsStringAndSize(object, &text, size);
  } else {
    text = (char*)PyUnicode_AsUTF8AndSize(object, size);
  }
  if (!text) PyErr_Clear();
  return text;
}

/* With `as_views`, the long strings follow the elements in the same block, which saves an allocation for each. Copies
   of such an element may point there too. */
static TF_Tensor* new_string_tensor(const int64_t* dims, int rank, PyObject** objects, size_t count, bool as_views) {
  void* data = NULL;
  const char* text;
  Py_ssize_t size;
  size_t done = 0, used = count * STRING_SIZE, room = used;
  PyGILState_STATE gil = PyGILState_Ensure();
  for (size_t i = 0; as_views && i < count && text_of(objects[i], &size); i++) {
    room += size > MAX_INLINE_STRING ? size + 1 : 0;
  }
  bool has_room = !posix_memalign(&data, ALIGNMENT, room ? room : 1);
  for (; has_room && done < count && (text = text_of(objects[done], &size)); done++) {
    TF_StringInit(string_at(data, done));
    if (size > MAX_INLINE_STRING && (size_t)size < room - used) {
      TF_StringAssignView(string_at(data, done), memcpy((char*)data + used, text, size + 1), size);
      used += size + 1;
    } else {
      TF_StringCopy(string_at(data, done), text, size);
    }
  }
  PyGILState_Release(gil);
  if (!has_room) return NULL;
  if (done == count) return TF_NewTensor(TF_STRING, dims, rank, data, count * STRING_SIZE, free_strings, NULL);
  free_strings(data, done * STRING_SIZE, NULL);
  return NULL;
}

bool tfc_read_strings(TF_Tensor* tensor, void* objects, size_t count) {
  if (TF_TensorType(tensor) != TF_STRING || (size_t)TF_TensorElementCount(tensor) != count) return false;
  PyObject** slots = objects;
  void* data = TF_TensorData(tensor);
  size_t done = 0;
  PyGILState_STATE gil = PyGILState_Ensure();
  for (; done < count; done++) {
    TF_TString* string = string_at(data, done);
    PyObject* bytes = PyBytes_FromStringAndSize(TF_StringGetDataPointer(string), TF_StringGetSize(string));
    if (!bytes) {
      PyErr_Clear();
      break;
    }
    Py_XDECREF(slots[done]);
    slots[done] = bytes;
  }
  PyGILState_Release(gil);
  return done == count;
}

/* Page faults cost more than the copy itself when a large fresh buffer is filled. */
static void prefer_huge_pages(void* data, size_t size) {
#ifdef MADV_HUGEPAGE
  size_t skipped = -(uintptr_t)data % HUGE_PAGE;
  if (size >= 2 * HUGE_PAGE) madvise((char*)data + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
}

TF_Tensor* tfc_new_tensor(int dtype, const int64_t* dims, int rank, void* data, size_t size) {
  if (dtype == TF_STRING) return new_string_tensor(dims, rank, data, size / sizeof(PyObject*), false);
  TF_Tensor* tensor = TF_AllocateTensor(dtype, dims, rank, size);
  if (!tensor || !size) return tensor;
  unsigned char* copy = TF_TensorData(tensor);
  if (!copy || TF_TensorByteSize(tensor) < size) {
    TF_DeleteTensor(tensor);
    return NULL;
  }
  prefer_huge_pages(copy, size);
  if (dtype == TF_BOOL) { /* NumPy takes any nonzero byte as true; kernels need exactly 1 */
    for (size_t i = 0; i < size; i++) copy[i] = ((unsigned char*)data)[i] != 0;
  } else {
    memcpy(copy, data, size);
  }
  return tensor;
}

/* Operations */

typedef struct {
  const char *name, *value;
  uint32_t size;
} packed_attr;

/* Reads the attribute at `cursor` and returns where the next one starts. */
static const char* read_attr(const char* cursor, packed_attr* attr) {
  attr->name = cursor;
  cursor += strlen(cursor) + 1;
  memcpy(&attr->size, cursor, sizeof attr->size);
  attr->value = cursor + sizeof attr->size;
  return attr->value + attr->size;
}

TF_Operation* tfc_add_operation(TF_Graph* graph, const tfc_call* call, const char* name, const TF_Output* inputs,
                                const char* device, TF_Operation* const* controls, int num_controls,
                                TF_Tensor* value, TF_Status* status) {
  TF_OperationDescription* description = TF_NewOperation(graph, call->type, name);
  packed_attr attr;
  for (int i = 0; i < call->num_arguments; i++) {
    if (call->lengths[i] < 0) {
      TF_AddInput(description, *inputs++);
    } else {
      TF_AddInputList(description, inputs, call->lengths[i]);
      inputs += call->lengths[i];
    }
  }
  for (int i = 0; i < num_controls; i++) TF_AddControlInput(description, controls[i]);
  if (*device) TF_SetDevice(description, device);
  /* An attribute that could not be set is missing, which TF_FinishOperation reports. */
  for (const char* cursor = call->attrs; cursor < call->attrs + call->attrs_size;) {
    cursor = read_attr(cursor, &attr);
    TF_SetAttrValueProto(description, attr.name, attr.value, attr.size, status);
  }
  if (value) TF_SetAttrTensor(description, "value", value, status);
  return TF_FinishOperation(description, status);
}

int tfc_static_shape(TF_Graph* graph, TF_Output output, int64_t* dims) {
  TF_Status* status = TF_NewStatus();
  int rank = TF_GraphGetTensorNumDims(graph, output, status);
  if (rank > 0 && rank <= MAX_RANK) TF_GraphGetTensorShape(graph, output, dims, rank, status);
  if (rank > MAX_RANK || TF_GetCode(status)) rank = -1;
  TF_DeleteStatus(status);
  return rank;
}

/* Runs */

/* TensorFlow's own threads flush denormals to zero. The calling thread has to as well, or the answer would depend on
   where a kernel ran. */
#if defined(__x86_64__)
#include <xmmintrin.h>
#define FLUSH_DENORMALS 0x8040
#define get_float_mode _mm_getcsr
#define set_float_mode _mm_setcsr
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1 << 24)
static uint64_t get_float_mode(void) {
  uint64_t mode;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ __volatile__("msr fpcr, %0" : : "r"(mode)); }
#else
#define FLUSH_DENORMALS 0
#define get_float_mode() 0
#define set_float_mode(mode) (void)(mode)
#endif

static int64_t now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void keep_buffer(void* data, size_t size, void* unused) {}

static bool is_opaque(int dtype) { return dtype == TF_RESOURCE || dtype == TF_VARIANT; }

static void delete_feeds(tfc_frame* frame, int count) {
  for (int i = 0; i < count; i++) {
    if (!is_opaque(frame->feeds[i].dtype) && !frame->feeds[i].tensor) TF_DeleteTensor(frame->inputs[i]);
  }
}

void tfc_release_feeds(tfc_frame* frame) {
  for (int i = 0; i < frame->num_feeds; i++) {
    if (frame->feeds[i].tensor) TF_DeleteTensor(frame->feeds[i].tensor);
    frame->feeds[i].tensor = NULL;
  }
}

/* Returns the limit that this thread had. */
static int limit_parallelism(int limit) {
  if (!get_max_parallelism || !set_max_parallelism) return limit;
  int previous = get_max_parallelism();
  set_max_parallelism(limit);
  return previous;
}

static bool copy_if_expected(tfc_value* fetch, TF_Tensor* tensor) {
  if (!fetch->data || (int)TF_TensorType(tensor) != fetch->dtype || TF_NumDims(tensor) != fetch->rank) return false;
  for (int i = 0; i < fetch->rank; i++) {
    if (TF_Dim(tensor, i) != fetch->dims[i]) return false;
  }
  if (TF_TensorByteSize(tensor) != fetch->size) return false;
  if (fetch->size) memcpy(fetch->data, TF_TensorData(tensor), fetch->size);
  return true;
}

static void leave_unread(tfc_value* fetch, TF_Tensor* tensor) {
  fetch->tensor = tensor;
  fetch->exclusive = TF_TensorMaybeMove(tensor) != NULL;
  fetch->data = NULL;
  fetch->dtype = TF_TensorType(tensor);
  fetch->rank = TF_NumDims(tensor);
  for (int i = 0; i < fetch->rank && i < MAX_RANK; i++) fetch->dims[i] = TF_Dim(tensor, i);
}

static void run_session(TF_Session* session, tfc_frame* frame, const TF_Buffer* options) {
  TF_SessionRun(session, options, frame->feed_edges, frame->inputs, frame->num_feeds, frame->fetch_edges,
                frame->outputs, frame->num_fetches, (const TF_Operation* const*)frame->targets, frame->num_targets,
                frame->metadata, frame->status);
}

static __thread bool is_borrowed_thread; /* one of TensorFlow's own, which is inside a Python callback */

/* A callback may occupy the pool's only thread, so a run that it starts does without the pool. */
static void run_on_this_thread(TF_Session* session, tfc_frame* frame) {
  static const char no_pool[] = "\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"; /* inter_op_thread_pool: -1 */
  size_t given = frame->options ? frame->options->length : 0;
  char* bytes = malloc(given + sizeof no_pool);
  if (!bytes) return TF_SetStatus(frame->status, TF_RESOURCE_EXHAUSTED, "Cannot allocate a run's options");
  if (given) memcpy(bytes, frame->options->data, given);
  memcpy(bytes + given, no_pool, sizeof no_pool);
  TF_Buffer options = {.data = bytes, .length = given + sizeof no_pool - 1};
  run_session(session, frame, &options);
  free(bytes);
}

int tfc_run(TF_Session* session, tfc_frame* frame, void** feed_data) {
  bool borrowed = false;
  tfc_release_feeds(frame);
  for (int i = 0; i < frame->num_feeds; i++) {
    tfc_value* feed = &frame->feeds[i];
    if (is_opaque(feed->dtype)) {
      frame->inputs[i] = feed_data[i];
    } else if (feed->size >= frame->borrow_from && feed->dtype == TF_STRING) {
      size_t count = feed->size / sizeof(PyObject*);
      frame->inputs[i] = feed->tensor = new_string_tensor(feed->dims, feed->rank, feed_data[i], count, true);
    } else if (feed->size >= frame->borrow_from && (uintptr_t)feed_data[i] % ALIGNMENT == 0 && feed->dtype != TF_BOOL) {
      frame->inputs[i] = TF_NewTensor(feed->dtype, feed->dims, feed->rank, feed_data[i], feed->size, keep_buffer, NULL);
      borrowed = true;
    } else {
      frame->inputs[i] = tfc_new_tensor(feed->dtype, feed->dims, feed->rank, feed_data[i], feed->size);
    }
    if (!frame->inputs[i]) {
      delete_feeds(frame, i);
      tfc_release_feeds(frame);
      return TFC_BAD_FEED;
    }
  }

  uint64_t float_mode = get_float_mode();
  int64_t start = now_ns();
  memset(frame->outputs, 0, frame->num_fetches * sizeof *frame->outputs);
  set_float_mode(float_mode | FLUSH_DENORMALS);
  int parallelism = frame->single_threaded ? limit_parallelism(1) : 0;
  if (frame->partial_handle) {
    TF_SessionPRun(session, frame->partial_handle, frame->feed_edges, frame->inputs, frame->num_feeds,
                   frame->fetch_edges, frame->outputs, frame->num_fetches, (const TF_Operation* const*)frame->targets,
                   frame->num_targets, frame->status);
  } else if (is_borrowed_thread) {
    run_on_this_thread(session, frame);
  } else {
    run_session(session, frame, frame->options);
  }
  if (frame->single_threaded) limit_parallelism(parallelism);
  set_float_mode(float_mode);
  frame->elapsed_ns = now_ns() - start;
  int flags = TF_GetCode(frame->status) ? TFC_FAILED : frame->elapsed_ns >= frame->report_ns ? TFC_TIMED : 0;

  /* A result that is a copied feed becomes exclusive once the feed is gone. One that is a slice of a borrowed feed
     would only seem so, so borrowed feeds stay until the question has been asked. */
  if (!borrowed) delete_feeds(frame, frame->num_feeds);
  for (int i = 0; i < frame->num_fetches; i++) {
    tfc_value* fetch = &frame->fetches[i];
    TF_Tensor* tensor = frame->outputs[i];
    if (fetch->tensor) TF_DeleteTensor(fetch->tensor); /* left behind by an interrupt */
    fetch->tensor = NULL;
    if (!tensor) continue;
    if (flags & TFC_FAILED || copy_if_expected(fetch, tensor)) {
      TF_DeleteTensor(tensor);
    } else {
      leave_unread(fetch, tensor);
      flags |= TFC_UNREAD;
    }
  }
  if (borrowed) delete_feeds(frame, frame->num_feeds);
  if (!(flags & TFC_UNREAD)) tfc_release_feeds(frame);
  return flags;
}

/* Checkpoints */

const char* tfc_checkpoint_entry(TF_CheckpointReader* reader, int index, tfc_value* entry) {
  const char* key = TF_CheckpointReaderGetVariable(reader, index);
  /* A NUL cuts a key short, and the library aborts when asked about one that it has not listed. */
  if (!*key || !TF_CheckpointReaderHasTensor(reader, key)) return NULL;
  entry->dtype = TF_CheckpointReaderGetVariableDataType(reader, key);
  entry->rank = TF_CheckpointReaderGetVariableNumDims(reader, key);
  if (entry->rank > MAX_RANK) return NULL;
  TF_Status* status = TF_NewStatus();
  TF_CheckpointReaderGetVariableShape(reader, key, entry->dims, entry->rank, status);
  TF_DeleteStatus(status);
  return key;
}

/* Eager execution */

static __thread TF_Status* kept_status;

TF_Status* tfc_take_status(void) {
  TF_Status* status = kept_status;
  kept_status = NULL;
  return status;
}

static bool succeeded(TF_Status* status) {
  bool ok = !TF_GetCode(status);
  TF_DeleteStatus(ok ? status : kept_status);
  if (!ok) kept_status = status;
  return ok;
}

TFE_TensorHandle* tfc_new_handle(int dtype, const int64_t* dims, int rank, void* data, size_t size) {
  TF_Tensor* tensor = tfc_new_tensor(dtype, dims, rank, data, size);
  if (!tensor) return NULL;
  TF_Status* status = TF_NewStatus();
  TFE_TensorHandle* handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteStatus(status);
  TF_DeleteTensor(tensor);
  return handle;
}

int tfc_handle_shape(TFE_TensorHandle* handle, int64_t* dims) {
  TF_Status* status = TF_NewStatus();
  int rank = TFE_TensorHandleNumDims(handle, status);
  for (int i = 0; i < rank; i++) dims[i] = TFE_TensorHandleDim(handle, i, status);
  TF_DeleteStatus(status);
  return rank < 0 ? 0 : rank;
}

bool tfc_read_handle(TFE_TensorHandle* handle, int dtype, void* data, size_t size) {
  TF_Status* status = TF_NewStatus();
  TF_Tensor* tensor = TFE_TensorHandleResolve(handle, status);
  if (!TF_GetCode(status)) {
    if ((int)TF_TensorType(tensor) != dtype || TF_TensorByteSize(tensor) != size) {
      TF_SetStatus(status, TF_INTERNAL, "A tensor has another dtype or size than it was taken to have");
    } else if (size) {
      memcpy(data, TF_TensorData(tensor), size);
    }
    TF_DeleteTensor(tensor);
  }
  return succeeded(status);
}

static TFE_Op* describe_op(TFE_Context* context, const tfc_call* call, TF_Status* status) {
  TFE_Op* op = TFE_NewOp(context, call->type, status);
  packed_attr attr;
  for (const char* cursor = call->attrs; cursor < call->attrs + call->attrs_size && !TF_GetCode(status);) {
    cursor = read_attr(cursor, &attr);
    TFE_OpSetAttrValueProto(op, attr.name, attr.value, attr.size, status);
  }
  return op;
}

static void require_dtypes(TFE_TensorHandle** outputs, const int* dtypes, int count, TF_Status* status) {
  for (int i = 0; i < count; i++) {
    int found = outputs[i] ? (int)TFE_TensorHandleDataType(outputs[i]) : 0;
    if (found == dtypes[i]) continue;
    char report[64];
    snprintf(report, sizeof report, "tfc_dtype %d %d", i, found);
    TF_SetStatus(status, TF_INVALID_ARGUMENT, report);
    for (int j = 0; j < count; j++) TFE_DeleteTensorHandle(outputs[j]);
    return;
  }
}

bool tfc_execute_all(TFE_Context* context, tfc_call* call, TFE_TensorHandle** inputs, int num_inputs,
                     const char* device, bool same_device, TFE_TensorHandle** outputs, const int* dtypes,
                     int num_outputs) {
  TF_Status* status = TF_NewStatus();
  TFE_Op* op = __atomic_exchange_n(&call->spare, NULL, __ATOMIC_ACQ_REL);
  bool is_placed = op && same_device;
  if (!op) op = describe_op(context, call, status);
  if (!is_placed && !TF_GetCode(status)) TFE_OpSetDevice(op, device, status);
  /* Lists go in one by one too, as TFE_OpAddInputList crashes on an empty one. */
  for (int i = 0; i < num_inputs && !TF_GetCode(status); i++) TFE_OpAddInput(op, inputs[i], status);
  int num_given = num_outputs;
  if (!TF_GetCode(status)) TFE_Execute(op, outputs, &num_given, status);
  /* An op that has run keeps its attributes and drops its inputs, unless a rewritten copy ran in its place. */
  if (!TF_GetCode(status) && !TFE_OpGetFlatInputCount(op, status)) {
    op = __atomic_exchange_n(&call->spare, op, __ATOMIC_ACQ_REL);
  }
  TFE_DeleteOp(op);
  if (!TF_GetCode(status)) require_dtypes(outputs, dtypes, num_outputs, status);
  return succeeded(status);
}

TFE_TensorHandle* tfc_execute(TFE_Context* context, tfc_call* call, TFE_TensorHandle** inputs, int num_inputs,
                              const char* device, bool same_device, int dtype) {
  TFE_TensorHandle* only = NULL;
  return tfc_execute_all(context, call, inputs, num_inputs, device, same_device, &only, &dtype, 1) ? only : NULL;
}

TFE_TensorHandle* tfc_execute_binary(TFE_Context* context, tfc_call* call, TFE_TensorHandle* x, TFE_TensorHandle* y,
                                     const char* device, int dtype) {
  return tfc_execute(context, call, (TFE_TensorHandle*[]){x, y}, 2, device, true, dtype);
}
