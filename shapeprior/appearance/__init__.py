"""What an organ looks like in a scan, and the evidence that follows: for each voxel, log p(inside) - log p(outside).

To segment, `preprocessing` prepares a scan, the `detector` finds the organ's centre, and the `segmenter` classifies
the voxels around it. To train, the `trainer` draws `samples` from labelled `examples`, with `augmentation`.
`regions` and `diffusion` are the papers' intensity models, which need no network.
"""
