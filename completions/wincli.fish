# Completion for wincli in fish. Made by `wincli completion fish`.

function __wincli_in
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end

function __wincli_typed
    commandline -ct | string replace -r -- '^--[^=]*=' '' | string unescape
end

function __wincli_choices
    set -l before (__wincli_typed | string match -r -- '.*,')
    printf '%s\n' "$before"$argv
end

function __wincli_address
    set -l typed (__wincli_typed)
    if string match -q -- '*:*' "$typed"
        set -l program (string replace -r -- '^~' $HOME (commandline -opc)[1])
        $program completion --arrays="$typed" 2>/dev/null | string match -e ''; and return
    end
    # Fish's own completion of files, as for a command that it doesn't know.
    complete -C "__wincli_files "(string escape -n -- "$typed" | string replace -r '^\\\\~' '~')
end

complete -c wincli -f
complete -c wincli -n '__wincli_in' -a reduce-window -d 'Pool, bin or take moving statistics.'
complete -c wincli -n '__wincli_in' -a segment -d 'Reduce the rows or cells that share an id.'
complete -c wincli -n '__wincli_in' -a reverse -d 'Reverse an array along some of its axes.'
complete -c wincli -n '__wincli_in' -a padding -d 'Work out the padding and the output shape of a window.'
complete -c wincli -n '__wincli_in' -a pool3d-shape -d 'Work out TensorFlow\'s 3-D pooling shape and parameters.'
complete -c wincli -n '__wincli_in' -a info -d 'List the arrays in a file, with their shapes, types and sizes.'
complete -c wincli -n '__wincli_in' -a show -d 'Look at an array: its values, a heat map or a sparkline.'
complete -c wincli -n '__wincli_in' -a completion -d 'Print a script that completes commands, flags and array names.'
complete -c wincli -n '__wincli_in' -l version -d 'Show the version.'
complete -c wincli -n '__wincli_in' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in reduce-window' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in reduce-window' -s w -l window -x -d 'One per axis, or one for all; \'all\' spans the axis.'
complete -c wincli -n '__wincli_in reduce-window' -s s -l strides -x -d 'Steps between windows. Default 1.'
complete -c wincli -n '__wincli_in reduce-window' -l block -x -d 'Window and strides together, for binning.'
complete -c wincli -n '__wincli_in reduce-window' -s p -l padding -x -a '(__wincli_choices valid same same-lower)' -d 'valid, same, same-lower, or LOW:HIGH per axis; negative crops.'
complete -c wincli -n '__wincli_in reduce-window' -l axes -l axis -x -d 'The axes that these flags describe. Default all.'
complete -c wincli -n '__wincli_in reduce-window' -l ceil-mode -d 'Keep a last partial window.'
complete -c wincli -n '__wincli_in reduce-window' -l squeeze -d 'Drop windowed axes that end with length 1.'
complete -c wincli -n '__wincli_in reduce-window' -l window-dilations -x -d 'Spacing of a window\'s taps. Default 1.'
complete -c wincli -n '__wincli_in reduce-window' -l base-dilations -x -d 'Spacing of the input\'s cells. Default 1.'
complete -c wincli -n '__wincli_in reduce-window' -s r -l reducer -x -a '(__wincli_choices min max sum prod mean and or xor count var std median quantile mode argmin argmax)' -d 'min, max, sum, prod, mean, and, or, xor, count, var, std, median, quantile, mode, argmin, argmax, MODULE:FUNCTION or FILE.py:FUNCTION.'
complete -c wincli -n '__wincli_in reduce-window' -l dtype -x -a '(__wincli_choices bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128)' -d 'Convert the result, rounding half to even.'
complete -c wincli -n '__wincli_in reduce-window' -l quantile -x -d 'For quantile: 0 to 1.'
complete -c wincli -n '__wincli_in reduce-window' -l ddof -x -d 'For var and std. Default 0.'
complete -c wincli -n '__wincli_in reduce-window' -l init -x -d 'Where each fold starts. Default the identity.'
complete -c wincli -n '__wincli_in reduce-window' -l tf-types -d 'Keep the input\'s type: integer sums wrap.'
complete -c wincli -n '__wincli_in reduce-window' -s o -l output -x -a '(__wincli_address)' -d '.npy, .npz, .h5, .nc, .zarr, .csv, .json or -. Without it: a preview, or .npy into a pipe.'
complete -c wincli -n '__wincli_in reduce-window' -s f -l force -d 'Replace the array if it exists.'
complete -c wincli -n '__wincli_in reduce-window' -l format -x -a '(__wincli_choices csv json npy)' -d 'csv or json: write text.'
complete -c wincli -n '__wincli_in reduce-window' -l dry-run -d 'Show the shapes and the plan, and stop.'
complete -c wincli -n '__wincli_in reduce-window' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in reduce-window' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in reduce-window' -l pad-mode -x -a '(__wincli_choices none edge reflect symmetric wrap)' -d 'Fill the padding: edge, reflect, symmetric, wrap or none; one, or one per axis.'
complete -c wincli -n '__wincli_in reduce-window' -l pad-value -x -d 'Fill the padding with this number.'
complete -c wincli -n '__wincli_in reduce-window' -l keep-missing -d 'Leave missing cells missing.'
complete -c wincli -n '__wincli_in reduce-window' -l skip-nan -d 'Treat NaN as missing.'
complete -c wincli -n '__wincli_in reduce-window' -l nodata -x -d 'Treat this value, and NaN, as missing.'
complete -c wincli -n '__wincli_in reduce-window' -l min-count -x -d 'A result of fewer cells is missing. Default 1.'
complete -c wincli -n '__wincli_in reduce-window' -l fill -x -d 'Use this for empty and missing results.'
complete -c wincli -n '__wincli_in reduce-window' -l raw -d 'Ignore _FillValue, missing_value and packing.'
complete -c wincli -n '__wincli_in reduce-window' -s j -l jobs -x -d 'Processes. Default by size, up to the cores.'
complete -c wincli -n '__wincli_in reduce-window' -l memory -x -d 'For all workers together. Default 1GiB.'
complete -c wincli -n '__wincli_in reduce-window' -l chunks -x -d 'HDF5 and Zarr chunks. Default the input\'s.'
complete -c wincli -n '__wincli_in reduce-window' -l compression -x -a '(__wincli_choices none gzip zstd lzf)' -d 'none, gzip, gzip:6, zstd or lzf. Default the input\'s.'
complete -c wincli -n '__wincli_in reduce-window' -l no-safe-copy -d 'Add to an HDF5 file in place; a crash may damage it.'
complete -c wincli -n '__wincli_in reduce-window' -l scheduler -x -d 'Run on this Dask cluster.'
complete -c wincli -n '__wincli_in reduce-window' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in segment' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in segment' -l ids -x -a '(__wincli_address)' -d 'An array\'s address, or a list such as 0,0,1,2.'
complete -c wincli -n '__wincli_in segment' -l unsorted -d 'Ids in any order, or a label image; a negative id drops its row.'
complete -c wincli -n '__wincli_in segment' -l compact -d 'One row per id present, ascending.'
complete -c wincli -n '__wincli_in segment' -l ids-output -x -a '(__wincli_address)' -d 'Write the id of each row here.'
complete -c wincli -n '__wincli_in segment' -l num-segments -x -d 'Rows in the result. Default the largest id + 1.'
complete -c wincli -n '__wincli_in segment' -l axis -l axes -x -d 'The axis to group. Default 0.'
complete -c wincli -n '__wincli_in segment' -s r -l reducer -x -a '(__wincli_choices min max sum prod mean and or xor count var std median quantile mode argmin argmax)' -d 'min, max, sum, prod, mean, and, or, xor, count, var, std, median, quantile, mode, argmin, argmax, MODULE:FUNCTION or FILE.py:FUNCTION.'
complete -c wincli -n '__wincli_in segment' -l dtype -x -a '(__wincli_choices bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128)' -d 'Convert the result, rounding half to even.'
complete -c wincli -n '__wincli_in segment' -l quantile -x -d 'For quantile: 0 to 1.'
complete -c wincli -n '__wincli_in segment' -l ddof -x -d 'For var and std. Default 0.'
complete -c wincli -n '__wincli_in segment' -l init -x -d 'Where each fold starts. Default the identity.'
complete -c wincli -n '__wincli_in segment' -l tf-types -d 'Keep the input\'s type: integer sums wrap.'
complete -c wincli -n '__wincli_in segment' -s o -l output -x -a '(__wincli_address)' -d '.npy, .npz, .h5, .nc, .zarr, .csv, .json or -. Without it: a preview, or .npy into a pipe.'
complete -c wincli -n '__wincli_in segment' -s f -l force -d 'Replace the array if it exists.'
complete -c wincli -n '__wincli_in segment' -l format -x -a '(__wincli_choices csv json npy)' -d 'csv or json: write text.'
complete -c wincli -n '__wincli_in segment' -l dry-run -d 'Show the shapes and the plan, and stop.'
complete -c wincli -n '__wincli_in segment' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in segment' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in segment' -l skip-nan -d 'Treat NaN as missing.'
complete -c wincli -n '__wincli_in segment' -l nodata -x -d 'Treat this value, and NaN, as missing.'
complete -c wincli -n '__wincli_in segment' -l min-count -x -d 'A result of fewer cells is missing. Default 1.'
complete -c wincli -n '__wincli_in segment' -l fill -x -d 'Use this for empty and missing results.'
complete -c wincli -n '__wincli_in segment' -l raw -d 'Ignore _FillValue, missing_value and packing.'
complete -c wincli -n '__wincli_in segment' -s j -l jobs -x -d 'Processes. Default by size, up to the cores.'
complete -c wincli -n '__wincli_in segment' -l memory -x -d 'For all workers together. Default 1GiB.'
complete -c wincli -n '__wincli_in segment' -l chunks -x -d 'HDF5 and Zarr chunks. Default the input\'s.'
complete -c wincli -n '__wincli_in segment' -l compression -x -a '(__wincli_choices none gzip zstd lzf)' -d 'none, gzip, gzip:6, zstd or lzf. Default the input\'s.'
complete -c wincli -n '__wincli_in segment' -l no-safe-copy -d 'Add to an HDF5 file in place; a crash may damage it.'
complete -c wincli -n '__wincli_in segment' -l scheduler -x -d 'Run on this Dask cluster.'
complete -c wincli -n '__wincli_in segment' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in reverse' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in reverse' -l axes -l axis -x -d 'The axes to reverse, by number or name.'
complete -c wincli -n '__wincli_in reverse' -l dims -x -d 'Or true or false for every axis.'
complete -c wincli -n '__wincli_in reverse' -s o -l output -x -a '(__wincli_address)' -d '.npy, .npz, .h5, .nc, .zarr, .csv, .json or -. Without it: a preview, or .npy into a pipe.'
complete -c wincli -n '__wincli_in reverse' -s f -l force -d 'Replace the array if it exists.'
complete -c wincli -n '__wincli_in reverse' -l format -x -a '(__wincli_choices csv json npy)' -d 'csv or json: write text.'
complete -c wincli -n '__wincli_in reverse' -l dry-run -d 'Show the shapes and the plan, and stop.'
complete -c wincli -n '__wincli_in reverse' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in reverse' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in reverse' -s j -l jobs -x -d 'Processes. Default by size, up to the cores.'
complete -c wincli -n '__wincli_in reverse' -l memory -x -d 'For all workers together. Default 1GiB.'
complete -c wincli -n '__wincli_in reverse' -l chunks -x -d 'HDF5 and Zarr chunks. Default the input\'s.'
complete -c wincli -n '__wincli_in reverse' -l compression -x -a '(__wincli_choices none gzip zstd lzf)' -d 'none, gzip, gzip:6, zstd or lzf. Default the input\'s.'
complete -c wincli -n '__wincli_in reverse' -l no-safe-copy -d 'Add to an HDF5 file in place; a crash may damage it.'
complete -c wincli -n '__wincli_in reverse' -l scheduler -x -d 'Run on this Dask cluster.'
complete -c wincli -n '__wincli_in reverse' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in padding' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in padding' -l shape -x -d 'The input\'s shape, instead of FILE.'
complete -c wincli -n '__wincli_in padding' -s w -l window -x -d 'One per axis, or one for all; \'all\' spans the axis.'
complete -c wincli -n '__wincli_in padding' -s s -l strides -x -d 'Steps between windows. Default 1.'
complete -c wincli -n '__wincli_in padding' -l block -x -d 'Window and strides together, for binning.'
complete -c wincli -n '__wincli_in padding' -s p -l padding -x -a '(__wincli_choices valid same same-lower)' -d 'valid, same, same-lower, or LOW:HIGH per axis; negative crops.'
complete -c wincli -n '__wincli_in padding' -l axes -l axis -x -d 'The axes that these flags describe. Default all.'
complete -c wincli -n '__wincli_in padding' -l ceil-mode -d 'Keep a last partial window.'
complete -c wincli -n '__wincli_in padding' -l squeeze -d 'Drop windowed axes that end with length 1.'
complete -c wincli -n '__wincli_in padding' -l window-dilations -x -d 'Spacing of a window\'s taps. Default 1.'
complete -c wincli -n '__wincli_in padding' -l base-dilations -x -d 'Spacing of the input\'s cells. Default 1.'
complete -c wincli -n '__wincli_in padding' -l draw -d 'Draw the cells, the padding and the windows.'
complete -c wincli -n '__wincli_in padding' -l compare -d 'Compare frameworks, and print PyTorch and ONNX code.'
complete -c wincli -n '__wincli_in padding' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in padding' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in padding' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in pool3d-shape' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in pool3d-shape' -l shape -x -d 'The input\'s shape, instead of FILE.'
complete -c wincli -n '__wincli_in pool3d-shape' -s w -l window -l ksize -x -d 'One size, three (D,H,W) or five.'
complete -c wincli -n '__wincli_in pool3d-shape' -s s -l strides -x -d 'Likewise. Default 1.'
complete -c wincli -n '__wincli_in pool3d-shape' -s p -l padding -x -a '(__wincli_choices valid same)' -d 'valid (the default) or same.'
complete -c wincli -n '__wincli_in pool3d-shape' -l data-format -x -a '(__wincli_choices NDHWC NCDHW)' -d 'NDHWC (the default) or NCDHW.'
complete -c wincli -n '__wincli_in pool3d-shape' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in pool3d-shape' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in pool3d-shape' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in info' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in info' -l json -d 'Print the facts as one JSON object.'
complete -c wincli -n '__wincli_in info' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in info' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in show' -a '(__wincli_address)'
complete -c wincli -n '__wincli_in show' -l index -x -d 'Integers and slices, as in 3,:,::2. Default a middle plane.'
complete -c wincli -n '__wincli_in show' -l raw -d 'Ignore _FillValue, missing_value and packing.'
complete -c wincli -n '__wincli_in show' -s q -l quiet -d 'Print only warnings and errors.'
complete -c wincli -n '__wincli_in show' -s h -l help -d 'Show the help.'

complete -c wincli -n '__wincli_in completion' -a '(__wincli_choices bash zsh fish)'
complete -c wincli -n '__wincli_in completion' -s h -l help -d 'Show the help.'
