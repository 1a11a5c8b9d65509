import pytest
import torch
from torch import nn

from cystviewer.core import Cancelled, FileError
from cystviewer.learning import loop
from cystviewer.learning.backbones import MobileNetV4Small, fold_batch_norms
from cystviewer.learning.splits import held_out


def fitted(checkpoint, stop_at=2.0, identity="data"):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Linear(8, 1))

    def loss_of(size):
        x = torch.randn(size, 3)
        return (network(x)[:, 0] - x.sum(1)).square().mean()

    def progress(done):
        if done >= stop_at:
            raise Cancelled

    return network, loop.fit(
        network, lambda step: 16 + step % 3, loss_of, loop.Schedule(60, 0.05, 0), checkpoint, identity, progress
    )


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0.01)
    whole, losses = fitted(tmp_path / "a")
    assert sum(losses[-10:]) < sum(losses[:10]) / 2
    with pytest.raises(Cancelled):
        fitted(tmp_path / "b", stop_at=0.5)
    resumed, resumed_losses = fitted(tmp_path / "b")
    assert resumed_losses == losses
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    with pytest.raises(FileError, match="other data"):
        fitted(tmp_path / "b", identity="other")


def test_the_backbone_equals_timms_also_with_its_norms_folded():
    import timm

    theirs, ours = timm.create_model("mobilenetv4_conv_small", in_chans=1), MobileNetV4Small(1)
    x = torch.randn(4, 1, 96, 64)
    theirs(x)  # gives the norms running statistics
    ours.load_timm_weights(theirs.eval().state_dict())
    fold_batch_norms(ours)
    expected = theirs.blocks[:4](theirs.bn1(theirs.conv_stem(x)))
    torch.testing.assert_close(ours(x)[-1], expected, rtol=1e-3, atol=1e-4)


def test_about_the_share_of_groups_is_held_out():
    assert 170 < sum(held_out(f"patient {at}", 0.2) for at in range(1000)) < 230
