// Package models is the catalogue: the models that ortrun knows by name.
package models

import _ "embed" // for the demo

// Default names the model that is used when none is given.
const Default = "yolox_nano"

// Demo is the ONNX file of the entry that has no URL. demo/train.py makes it.
//
//go:embed demo/demo.onnx
var Demo []byte

// Entry is a model of the catalogue. A name keeps its file for ever.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Licence     string `json:"license"` // an SPDX identifier
	URL         string `json:"url,omitempty"`
	SHA256      string `json:"sha256"`
	// Spec holds what the file does not say of itself, as a MODEL.ortrun.json would.
	Spec string `json:"-"`
}

const (
	megvii      = "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/"
	ultralytics = "https://github.com/ultralytics/"

	// Nothing in a YOLOX file says whether it takes BGR or, as older ones do, normalised RGB.
	yolox = `{"family": "yolox"}`
)

// Catalogue lists the makers' own files, at the makers' own addresses.
var Catalogue = []Entry{
	{
		Name: "demo", Description: "circles, squares and triangles only; 256 px", Licence: "Apache-2.0",
		SHA256: "6417bf98011f782d9ce084ed8524dca2677dbf8d862cce5c2b62458d867e3fa6",
	},
	{
		Name: "yolox_nano", Description: "80 COCO classes; 416 px", Licence: "Apache-2.0",
		URL:    megvii + "yolox_nano.onnx",
		Spec:   yolox,
		SHA256: "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
	},
	{
		Name: "yolox_tiny", Description: "80 COCO classes; 416 px", Licence: "Apache-2.0",
		URL:    megvii + "yolox_tiny.onnx",
		Spec:   yolox,
		SHA256: "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
	},
	{
		Name: "yolox_s", Description: "80 COCO classes; 640 px", Licence: "Apache-2.0",
		URL:    megvii + "yolox_s.onnx",
		Spec:   yolox,
		SHA256: "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
	},
	{
		Name: "yolov5n", Description: "80 COCO classes; 640 px, fp16", Licence: "AGPL-3.0",
		URL:    ultralytics + "yolov5/releases/download/v7.0/yolov5n.onnx",
		SHA256: "04f0e55c26f58d17145b36045780fe1250d5bd2187543e11568e5141d05b3262",
	},
	{
		Name: "yolo11n", Description: "80 COCO classes; 640 px", Licence: "AGPL-3.0",
		URL:    ultralytics + "assets/releases/download/v8.3.0/yolo11n.onnx",
		SHA256: "634279b40c07c6391472c51ad45b81ebc48706a9a1fe72dd3396322acd0c053b",
	},
	{
		Name: "yolo26n", Description: "80 COCO classes; 640 px", Licence: "AGPL-3.0",
		URL:    ultralytics + "assets/releases/download/v8.4.0/yolo26n.onnx",
		SHA256: "2e947b787d9e787b93a16772a5f55b1d4d8c4d86f53146149c5d6a642442d6f7",
	},
}

// Find returns the entry of that name.
func Find(name string) (Entry, bool) {
	for _, entry := range Catalogue {
		if entry.Name == name {
			return entry, true
		}
	}
	return Entry{}, false
}
