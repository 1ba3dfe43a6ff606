"""The op types whose treatment of rows is known, by kind. All do a bounded amount of work for each element."""

from __future__ import annotations


def _named(op_types: str) -> frozenset[str]:
    return frozenset(op_types.split())


# Each element of the result comes from the same element of the inputs, after broadcasting.
ELEMENTWISE = _named(
    """Abs Acos Acosh Add AddN AddV2 Angle Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Bucketize Cast
    Ceil CheckNumerics ClipByValue Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Elu EnsureShape Equal Erf Erfc
    Erfinv Exp Expm1 FakeQuantWithMinMaxArgs Floor FloorDiv FloorMod Greater GreaterEqual Identity Imag Inv Invert
    IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum
    Minimum Mod Mul MulNoNan Neg NotEqual OnesLike PlaceholderWithDefault Pow PreventGradient Real RealDiv Reciprocal
    Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Selu Sigmoid Sign Sin Sinh Snapshot Softplus Softsign Sqrt Square
    SquaredDifference StopGradient StringJoin StringLength StringLower StringStrip StringToHashBucket
    StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Sub Tan Tanh TruncateDiv TruncateMod
    Xdivy Xlog1py Xlogy ZerosLike AsString DecodeBase64 EncodeBase64 StaticRegexFullMatch StaticRegexReplace"""
)
# The second input names the axes that are combined.
REDUCTIONS = _named("All Any ArgMax ArgMin EuclideanNorm Max Mean Min Prod ReduceJoin Sum")
ALONG_AXES = _named("Cumprod Cumsum CumulativeLogsumexp ReverseV2")
# How many axes, at the end of the first input, are worked on. The others keep their places.
ON_LAST_AXES = {"BiasAdd": 1, "LogSoftmax": 1, "Softmax": 1, "TopKV2": 1, "MatrixBandPart": 2, "NthElement": 1}
# The first axis of the first input counts images.
ON_IMAGES = _named(
    """AvgPool AvgPool3D Conv2D Conv3D DepthToSpace DepthwiseConv2dNative ExtractImagePatches LRN MaxPool MaxPool3D
    ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor SpaceToDepth"""
)
BATCH_NORMS = _named("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
MATRIX_PRODUCTS = _named("BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul")
GATHERS = _named("Gather GatherV2 ResourceGather")
LOOKUPS = _named("LookupTableFind LookupTableFindV2")
CONSTANT_TABLES = _named("HashTable HashTableV2")
PADS = _named("MirrorPad Pad PadV2")
SHAPES = _named("Rank Shape ShapeN Size")

# The inputs whose values decide how large the result is, or how long it takes.
SIZE_INPUTS = {
    **dict.fromkeys(
        [*PADS, "BroadcastTo", "DenseBincount", "OneHot", "Tile", "Reshape", "SparseToDense", "TopKV2"], (1,)
    ),
    **dict.fromkeys(["ResizeArea", "ResizeBicubic", "ResizeBilinear", "ResizeNearestNeighbor"], (1,)),
    "Conv2DBackpropInput": (0,),
    "Fill": (0,),
    "Range": (0, 1, 2),
}
BOUNDED = frozenset().union(
    *(ELEMENTWISE, REDUCTIONS, ALONG_AXES, ON_LAST_AXES, ON_IMAGES, BATCH_NORMS, MATRIX_PRODUCTS, GATHERS, LOOKUPS),
    *(CONSTANT_TABLES, SHAPES, SIZE_INPUTS),
    _named(
        """Assert ConcatV2 Const Einsum ExpandDims GatherNd IdentityN LookupTableSizeV2 NoOp OptionalNone Pack
        ParseExample ParseExampleV2 Placeholder PlaceholderV2 ReadVariableOp Select Slice Split SplitV Squeeze
        StridedSlice TensorScatterUpdate Transpose Unpack VarHandleOp Variable VariableV2 Where"""
    ),
)
