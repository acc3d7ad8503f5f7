"""The weights that the learned metrics use, and where their publishers keep them."""

from srgauge.metrics.learned import networks
from srgauge.metrics.learned.weights import Weights

ALEXNET = Weights(
    title="the weights of AlexNet",
    file="alexnet-owt-7be5be79.pth",
    url="https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    names=networks.ALEXNET.weight_names,
    checksum="2b566cc3a4d6f0a7343701af22f461f1ac3dcd03a3ac28cce10968a1d3c85fdc",
)
VGG16 = Weights(
    title="the weights of VGG16",
    file="vgg16.safetensors",
    url="https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors",
    names=networks.VGG16.weight_names,
    checksum="40acdda7c6b05249f81637b2571671ce938507c5f986db17af374cf62a2f42a6",
)
DISTS = Weights(
    title="the weights of DISTS",
    file="dists.pt",
    url="https://raw.githubusercontent.com/dingkeyan93/DISTS/master/DISTS_pytorch/weights.pt",
    packaged="DISTS_pytorch/weights.pt",
    names=("alpha", "beta"),
    checksum="7c2e5100877a8207f0d6754d6cb5611d54dc781cff01124d96f9c8bbbbebb610",
)


def _lpips(network: str, short: str, checksum: str) -> Weights:
    packaged = f"lpips/weights/v0.1/{short}.pth"
    return Weights(
        title=f"the weights of LPIPS on {network}",
        file=f"lpips-{short}.pth",
        url=f"https://raw.githubusercontent.com/richzhang/PerceptualSimilarity/master/{packaged}",
        packaged=packaged,
        names=tuple(f"lin{tap}.model.1.weight" for tap in range(5)),
        checksum=checksum,
    )


LPIPS_ALEXNET = _lpips("AlexNet", "alex", "718a8b40b0d22f96192d34ab93c0db5c7943558ff6c2407f44812dce2f29b5f4")
LPIPS_VGG16 = _lpips("VGG16", "vgg", "9153a2043dccf3b525d4f13db916e93ef040548ea923b6f2100de5ebac141a78")
