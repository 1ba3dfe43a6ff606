/* The call layer. CFFI drops and retakes the GIL on every call, so these functions batch the C API calls of one step.
   They only loop and move bytes: every decision is made in Python. */

/* Must equal REVISION in tf_cffi/core/native/bindings.py. Raise both when this file changes. */
#define TFC_REVISION 6

/* Opens the library and binds every function. Returns NULL, the loader's complaint, or the first missing name.
   `quiet` drops the notices that it logs while it loads, but no warning or error. */
const char* tfc_bind(const char* path, bool quiet);
/* The version of the library that tfc_bind opened, or NULL. */
const char* tfc_version(void);

/* A dense array. The data of a string array is its Python objects; that of a resource or variant is a TF_Tensor. */
typedef struct {
  int dtype;
  int rank;
  int64_t dims[254];
  size_t size;
  void* data;        /* fetches: where a result of just this dtype and shape is copied to, or NULL */
  TF_Tensor* tensor; /* fetches: any other result, for Python to take. `dtype`, `rank` and `dims` are then its own.
                        Feeds: borrowed strings, which such a result may point into */
  bool exclusive;    /* fetches: nothing else refers to the memory of `tensor` */
} tfc_value;

/* A tensor with a copy of the data. NULL if memory ran out or an element is neither bytes nor valid text. */
TF_Tensor* tfc_new_tensor(int dtype, const int64_t* dims, int rank, void* data, size_t size);
/* Fills an object array with the tensor's strings as bytes. False if it has not `count` strings, or memory ran out. */
bool tfc_read_strings(TF_Tensor* tensor, void* objects, size_t count);

/* `attrs` is a run of (name, NUL, uint32 size, serialized AttrValue). `lengths` has one entry for each input argument:
   the length of its list, or -1 for a single tensor. */
typedef struct {
  const char* type;
  const char* attrs;
  size_t attrs_size;
  const int* lengths;
  int num_arguments;
  TFE_Op* spare; /* what tfc_execute has kept for its next call, or NULL */
} tfc_call;

TF_Operation* tfc_add_operation(TF_Graph* graph, const tfc_call* call, const char* name, const TF_Output* inputs,
                                const char* device, TF_Operation* const* controls, int num_controls,
                                TF_Tensor* value, TF_Status* status);
/* Writes at most 254 dimensions and returns the rank, or -1 if it is unknown. */
int tfc_static_shape(TF_Graph* graph, TF_Output output, int64_t* dims);

typedef struct {
  int num_feeds, num_fetches, num_targets;
  TF_Output *feed_edges, *fetch_edges;
  TF_Operation** targets;
  tfc_value *feeds, *fetches;
  TF_Tensor **inputs, **outputs; /* scratch */
  TF_Buffer *options, *metadata;
  const char* partial_handle;
  bool single_threaded; /* kernels on the calling thread do not share their work with the intra-op threads */
  size_t borrow_from; /* from this size, aligned feeds are used in place, and strings are views of one block */
  int64_t report_ns;  /* a run of at least this long sets TFC_TIMED */
  int64_t elapsed_ns;
  TF_Status* status;
} tfc_frame;

#define TFC_FAILED 1   /* see frame->status */
#define TFC_BAD_FEED 2 /* tfc_new_tensor refused a feed */
#define TFC_UNREAD 4   /* some fetch has a `tensor` */
#define TFC_TIMED 8

/* Makes the feeds, runs, and stores the results. Returns a set of the flags above. */
int tfc_run(TF_Session* session, tfc_frame* frame, void** feed_data);
/* Frees the feeds that a run has kept for its unread results. The next run does so too. */
void tfc_release_feeds(tfc_frame* frame);

/* Gives a checkpoint's key number `index`, and writes its dtype, rank and dims. NULL if it cannot be asked for. */
const char* tfc_checkpoint_entry(TF_CheckpointReader* reader, int index, tfc_value* entry);

/* As tfc_new_tensor, for the eager runtime. */
TFE_TensorHandle* tfc_new_handle(int dtype, const int64_t* dims, int rank, void* data, size_t size);
/* Writes at most 254 dimensions and returns the rank. */
int tfc_handle_shape(TFE_TensorHandle* handle, int64_t* dims);
/* Copies a numeric value of just this dtype and size to `data`. False after a failure, whose status is kept. */
bool tfc_read_handle(TFE_TensorHandle* handle, int dtype, void* data, size_t size);
/* Runs an op at once. False after a failure, whose status is kept. An empty `device` leaves the choice to TensorFlow;
   `same_device` says that the last call's choice still holds. A result that is not of its entry in `dtypes` is a
   failure, with the message "tfc_dtype <its index> <its dtype, or 0 if it is missing>". */
bool tfc_execute_all(TFE_Context* context, tfc_call* call, TFE_TensorHandle** inputs, int num_inputs,
                     const char* device, bool same_device, TFE_TensorHandle** outputs, const int* dtypes,
                     int num_outputs);
/* The same for an op with one result, which it returns. NULL after a failure. */
TFE_TensorHandle* tfc_execute(TFE_Context* context, tfc_call* call, TFE_TensorHandle** inputs, int num_inputs,
                              const char* device, bool same_device, int dtype);
/* The same for two inputs and an unchanging device, as CFFI is slow to pass a list. */
TFE_TensorHandle* tfc_execute_binary(TFE_Context* context, tfc_call* call, TFE_TensorHandle* x, TFE_TensorHandle* y,
                                     const char* device, int dtype);
/* Hands over the status that this thread's last failure kept. */
TF_Status* tfc_take_status(void);

/* One call of a Python callback (callbacks.c). The data of its outputs has to live as long as what `run` returns. */
typedef struct {
  int64_t token[2];
  int num_inputs, num_outputs;
  tfc_value *inputs, *outputs;
  int64_t ticket; /* if Python sets it, the last output is this number, and `drop` is called once nothing holds that */
} tfc_invocation;

/* Gives the kernel three Python functions, which must live for ever: run(address of a tfc_invocation), drop(ticket),
   and report(the same address, exception), which returns a status code and a message. */
void tfc_start_callbacks(void* run, void* drop, void* report);
TF_KernelBuilder* tfc_new_callback_kernel(const char* op_type);
void tfc_give_unknown_shapes(TF_OpDefinitionBuilder* op);
/* How many callbacks are now running on the threads of an inter-op pool. */
int tfc_taken_pool_threads(void);
/* Refuses further callbacks, and gives those in progress a moment to end. */
void tfc_stop_callbacks(void* unused);
