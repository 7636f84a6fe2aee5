package models

const (
	megvii      = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/"
	ultralytics = "https://github.com/ultralytics/"

	apache = "Apache-2.0"
	agpl   = "AGPL-3.0"

	// Nothing in a YOLOX file says whether it takes BGR or, as older ones do, normalised RGB.
	yolox = `{"family": "yolox"}`

	ppocrCommit  = "5e7ff7a3692252dd21f42d8c7fd07b9905a1b114"
	ppocrPixels  = `"bgr": true, "scale": 255, "mean": 0.5, "std": 0.5`
	ppocrDetSize = 4_745_517
	ppocrRecSize = 10_857_958
)

func onHub(repository, commit, file string) string {
	return "https://huggingface.co/" + repository + "/resolve/" + commit + "/" + file
}

// checkpoint returns the address of a model whose config files state all of its settings.
func checkpoint(repository, commit string) string {
	return onHub(repository, commit, "model.safetensors")
}

// Catalogue lists the makers' own files, at the makers' own addresses, by task.
var Catalogue = []Entry{
	{
		Name: "demo", Task: "detect", Description: "circles, squares and triangles only; 256 px", Licence: apache,
		SHA256: "6417bf98011f782d9ce084ed8524dca2677dbf8d862cce5c2b62458d867e3fa6", Size: 616_722,
	},
	{
		Name: "yolox_nano", Task: "detect", Description: "80 COCO classes; 416 px", Licence: apache,
		URL:    megvii + "yolox_nano.onnx",
		SHA256: "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d", Size: 3_659_407,
		Spec: yolox,
	},
	{
		Name: "yolox_tiny", Task: "detect", Description: "80 COCO classes; 416 px", Licence: apache,
		URL:    megvii + "yolox_tiny.onnx",
		SHA256: "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7", Size: 20_219_662,
		Spec: yolox,
	},
	{
		Name: "yolox_s", Task: "detect", Description: "80 COCO classes; 640 px", Licence: apache,
		URL:    megvii + "yolox_s.onnx",
		SHA256: "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063", Size: 35_858_002,
		Spec: yolox,
	},
	{
		Name: "yolov5n", Task: "detect", Description: "80 COCO classes; 640 px, fp16", Licence: agpl,
		URL:    ultralytics + "yolov5/releases/download/v7.0/yolov5n.onnx",
		SHA256: "04f0e55c26f58d17145b36045780fe1250d5bd2187543e11568e5141d05b3262", Size: 3_981_910,
	},
	{
		Name: "yolo11n", Task: "detect", Description: "80 COCO classes; 640 px", Licence: agpl,
		URL:    ultralytics + "assets/releases/download/v8.3.0/yolo11n.onnx",
		SHA256: "634279b40c07c6391472c51ad45b81ebc48706a9a1fe72dd3396322acd0c053b", Size: 10_930_182,
	},
	{
		Name: "yolo26n", Task: "detect", Description: "80 COCO classes; 640 px", Licence: agpl,
		URL:    ultralytics + "assets/releases/download/v8.4.0/yolo26n.onnx",
		SHA256: "2e947b787d9e787b93a16772a5f55b1d4d8c4d86f53146149c5d6a642442d6f7", Size: 9_941_957,
	},
	{
		Name: "detr_resnet50", Task: "detect", Description: "80 COCO classes; 800 px", Licence: apache,
		URL:    checkpoint("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"),
		SHA256: "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81", Size: 166_587_896,
	},
	{
		Name: "owlvit_base", Task: "detect", Description: "whatever --prompt describes; 768 px", Licence: apache,
		URL:    checkpoint("google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"),
		SHA256: "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b", Size: 612_983_940,
	},
	{
		Name: "yolo26n-seg", Task: "segment", Description: "masks of the 80 COCO classes; 640 px", Licence: agpl,
		URL:    ultralytics + "assets/releases/download/v8.4.0/yolo26n-seg.onnx",
		SHA256: "711e0ef837c677ae4006f65fe503a62a6b0529979f4828ed50b674a7482b7d2e", Size: 11_218_582,
	},
	{
		Name: "yolo26n-pose", Task: "pose", Description: "people, with 17 keypoints; 640 px", Licence: agpl,
		URL:    ultralytics + "assets/releases/download/v8.4.0/yolo26n-pose.onnx",
		SHA256: "93fc5e1d6b7690f33b4e1d60d6e9aec1cea14bdbc361bfae11778969be662078", Size: 12_125_856,
	},
	{
		Name: "yunet", Task: "pose", Description: "faces, with 5 keypoints; 640 px", Licence: "MIT",
		URL: onHub("opencv/face_detection_yunet", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
			"face_detection_yunet_2023mar.onnx"),
		SHA256: "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4", Size: 232_589,
		Spec: `{"family": "yunet", "labels": ["face"], "bgr": true, "scale": 1, "mean": 0, "std": 1}`,
	},
	{
		Name: "mobilenetv3_small", Task: "classify", Description: "1,000 ImageNet classes; the fastest", Licence: apache,
		URL:    checkpoint("timm/mobilenetv3_small_100.lamb_in1k", "76b303ec28c466e9df37f4745dfb7aef20ab87ae"),
		SHA256: "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697", Size: 10_241_912,
	},
	{
		Name: "resnet50", Task: "classify", Description: "1,000 ImageNet classes", Licence: apache,
		URL:    checkpoint("microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"),
		SHA256: "9c6061af1f450bb0847e529fd742aa5066017be379c71bbf5546b198e5b13a1e", Size: 102_482_854,
	},
	{
		Name: "vit_base", Task: "classify", Description: "1,000 ImageNet classes", Licence: apache,
		URL:    checkpoint("google/vit-base-patch16-224", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3"),
		SHA256: "1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d", Size: 346_293_852,
	},
	{
		Name: "dinov2_small", Task: "embed", Description: "how a picture looks, in 384 values", Licence: apache,
		URL:    checkpoint("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
		SHA256: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1", Size: 88_249_960,
	},
	{
		Name: "siglip_base", Task: "embed", Description: "what a picture shows, or the classes of --prompt", Licence: apache,
		URL:    checkpoint("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"),
		SHA256: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8", Size: 812_672_320,
	},
	{
		Name: "siglip2_base", Task: "embed", Description: "as siglip_base, with prompts in many languages", Licence: apache,
		URL:    checkpoint("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"),
		SHA256: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b", Size: 1_500_800_904,
	},
	{
		Name: "sface", Task: "embed", Description: "whose face it is, after '-m yunet --then'", Licence: apache,
		URL: onHub("opencv/face_recognition_sface", "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
			"face_recognition_sface_2021dec.onnx"),
		SHA256: "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79", Size: 38_696_353,
		Spec: `{"task": "embed", "resize": "stretch", "bgr": false, "scale": 1, "mean": 0, "std": 1}`,
	},
	{
		Name: "segformer_b0", Task: "semantic", Description: "150 ADE20K classes, such as road, sky and wall",
		Licence: "non-commercial",
		URL:     checkpoint("nvidia/segformer-b0-finetuned-ade-512-512", "489d5cd81a0b59fab9b7ea758d3548ebe99677da"),
		SHA256:  "6ae39addd01de6b1b8bde2cf677d43a5cd733424b8d186de3f95d1c51fee23f9", Size: 15_036_944,
	},
	{
		Name: "depth_anything_small", Task: "depth", Description: "relative depth; larger is nearer", Licence: apache,
		URL:    checkpoint("depth-anything/Depth-Anything-V2-Small-hf", "5426e4f0f36572d16453bbda7a8389317b1bef99"),
		SHA256: "3152477ce0d8d6978d76b995120de97cb5b928701fd0f817769f59e249a16b70", Size: 99_173_660,
	},
	{
		Name: "birefnet_lite", Task: "matte", Description: "removes the background; 1,024 px", Licence: "MIT",
		URL:    "https://github.com/ZhengPeng7/BiRefNet/releases/download/v1/BiRefNet-general-bb_swin_v1_tiny-epoch_232.onnx",
		SHA256: "5600024376f572a557870a5eb0afb1e5961636bef4e1e22132025467d0f03333", Size: 224_005_088,
		Spec: `{"task": "matte", "logits": true, "resize": "stretch", "filter": "bilinear", "bgr": false,
			"scale": 255, "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}`,
	},
	{
		Name: "espcn_x3", Task: "image", Description: "enlarges a picture three times", Licence: apache,
		URL: onHub("onnxmodelzoo/super-resolution-10", "395472c4b6b92f788357237983d83fd913cfe7e3",
			"super-resolution-10.onnx"),
		SHA256: "85f36ff88cc504a24af5e0602148bc56a8aa09a58eca8c0da2756f3e8186035e", Size: 240_078,
		Spec: `{"task": "image", "scale": 255, "mean": 0, "std": 1, "output_range": [0, 1]}`,
	},
	{
		Name: "ocr", Task: "text", Description: "reads a page: '-m ppocr_det --then ppocr_rec'", Licence: apache,
		Pair: []string{"ppocr_det", "ppocr_rec"}, Size: ppocrDetSize + ppocrRecSize,
	},
	{
		Name: "ppocr_rec", Task: "text", Description: "reads one line, in English or Chinese", Licence: apache,
		URL:    onHub("SWHL/RapidOCR", ppocrCommit, "PP-OCRv4/ch_PP-OCRv4_rec_infer.onnx"),
		SHA256: "48fc40f24f6d2a207a2b1091d3437eb3cc3eb6b676dc3ef9c37384005483683b", Size: ppocrRecSize,
		Spec: `{"task": "text", ` + ppocrPixels + `}`,
	},
	{
		Name: "ppocr_det", Task: "obb", Description: "finds lines of text", Licence: apache,
		URL:    onHub("SWHL/RapidOCR", ppocrCommit, "PP-OCRv4/ch_PP-OCRv4_det_infer.onnx"),
		SHA256: "d2a7720d45a54257208b1e13e36a8479894cb74155a5efe29462512d42f49da9", Size: ppocrDetSize,
		Spec: `{"family": "db", ` + ppocrPixels + `}`,
	},
}
