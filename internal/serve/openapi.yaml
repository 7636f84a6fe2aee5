openapi: 3.1.0
info:
  title: ortrun serve
  version: "1"
  description: Runs ONNX vision models on uploaded images. Keys may be added to any answer in a later release.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers:
  - url: /
# A server that was started without a token asks for none.
security:
  - bearer: []
  - {}
paths:
  /v1/infer:
    post:
      operationId: infer
      summary: Run a model on one image
      description: A parameter replaces the server's flag of the same name. In a form, the parameters may also be fields.
      parameters:
        - {name: model, in: query, schema: {type: string}, example: demo, description: "A name from /v1/models. The default is the first."}
        - {name: conf, in: query, schema: {type: string}, example: "0.25,0=0.5", description: "Report what scores above this. CLASS=THRESHOLD sets another for one class."}
        - {name: iou, in: query, schema: {type: number, minimum: 0, maximum: 1}, example: 0.5, description: "Drop a box that overlaps a better one by more than this."}
        - {name: classes, in: query, schema: {type: string}, example: "0,2", description: "Report only these classes, by name or id."}
        - {name: max_det, in: query, schema: {type: integer, minimum: 1}, example: 20, description: "Report at most so many objects: up to 300, or the server's --max-det if that is higher."}
        - {name: agnostic_nms, in: query, schema: {type: boolean}, example: true, description: "Let a box drop the overlapping boxes of other classes too."}
        - {name: top, in: query, schema: {type: integer, minimum: 1}, example: 3, description: "How many classes a classifier reports."}
        - {name: prompt, in: query, schema: {type: array, items: {type: string}, maxItems: 100}, description: "For CLIP, SigLIP or OWL: the classes of this request, in place of the server's. Give the parameter once for each."}
        - {name: prompt_template, in: query, schema: {type: string}, description: "A sentence in which {} stands for each prompt."}
        - {name: source, in: query, schema: {type: string}, example: gate-camera, description: "A label for the record's source. It is never opened. The default is the file's name in a form, or else a dash."}
        - {name: picture, in: query, schema: {type: string, enum: [annotated, blurred, map, cutout]}, example: annotated, description: "Answer with the picture that --save, --blur, --save-map or --cutout would write. /v1/models lists each model's kinds."}
        - {name: format, in: query, schema: {type: string, enum: [jpg, png]}, example: png, description: "The default is png for a PNG, and otherwise jpg. A map, a cutout or a transparent picture is always a PNG."}
        - {name: background, in: query, schema: {type: string}, example: white, description: "The colour behind a cutout, and behind what is transparent in the image."}
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
          multipart/form-data:
            schema:
              type: object
              required: [image]
              properties:
                image: {type: string, format: binary, description: "The file. Its field may have any name."}
                api_key: {type: string, description: "The token, in place of the Authorization header."}
      responses:
        "200":
          description: The record that ortrun infer gives for this image, or the picture that was asked for.
          headers:
            Ortrun-Objects: {schema: {type: integer}, description: "With a detector's picture: how many objects were drawn or hidden."}
            Ortrun-Warning: {schema: {type: string}, description: "With a picture: one header for each warning, in double quotes."}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
            image/jpeg:
              schema: {type: string, format: binary}
            image/png:
              schema: {type: string, format: binary}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchModel"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotAnImage"}
        "500": {$ref: "#/components/responses/Failed"}
        "503": {$ref: "#/components/responses/Busy"}
  /v1/models:
    get:
      operationId: listModels
      summary: Describe the loaded models
      responses:
        "200":
          description: For each model, its name, its pictures and the keys of ortrun inspect --json.
          content:
            application/json:
              schema:
                type: object
                required: [models]
                properties:
                  models:
                    type: array
                    items:
                      type: object
                      additionalProperties: true
                      required: [name, pictures, file, inputs, outputs, labels, infer]
                      properties:
                        name: {type: string}
                        pictures: {type: array, items: {type: string}}
                        file: {type: string}
                        inputs: {type: array, items: {type: object, additionalProperties: true}}
                        outputs: {type: array, items: {type: object, additionalProperties: true}}
                        labels: {type: array, items: {type: string}}
                        infer: {type: object, additionalProperties: true}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /v1/vision/detection:
    post:
      operationId: deepStackDetect
      summary: Find objects, in DeepStack's protocol
      description: Uses the first model that finds boxes.
      requestBody: {$ref: "#/components/requestBodies/DeepStack"}
      responses:
        "200": {$ref: "#/components/responses/DeepStack"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotAnImage"}
        "500": {$ref: "#/components/responses/Failed"}
        "503": {$ref: "#/components/responses/Busy"}
  /v1/vision/custom/{model}:
    post:
      operationId: deepStackDetectCustom
      summary: Find objects with a named model, in DeepStack's protocol
      parameters:
        - {name: model, in: path, required: true, schema: {type: string}, example: demo}
      requestBody: {$ref: "#/components/requestBodies/DeepStack"}
      responses:
        "200": {$ref: "#/components/responses/DeepStack"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NoSuchModel"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/NotAnImage"}
        "500": {$ref: "#/components/responses/Failed"}
        "503": {$ref: "#/components/responses/Busy"}
  /v1/vision/custom/list:
    post:
      operationId: deepStackListModels
      summary: Name the models that find boxes
      responses:
        "200":
          description: The names that /v1/vision/custom/{model} takes.
          content:
            application/json:
              schema:
                type: object
                required: [success, models]
                properties:
                  success: {type: boolean}
                  models: {type: array, items: {type: string}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Busy"}
  /metrics:
    get:
      operationId: metrics
      summary: Counts and times, for Prometheus
      responses:
        "200":
          description: Prometheus' text format.
          content:
            text/plain:
              schema: {type: string}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
  /:
    get:
      operationId: page
      summary: Give a page on which a person can try the models
      security: []
      responses:
        "200":
          description: The page, which asks for the token if the server has one.
          content:
            text/html:
              schema: {type: string}
  /healthz:
    get:
      operationId: health
      summary: Say that the server is ready
      security: []
      responses:
        "200":
          description: Every model is loaded and has run once.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string}
  /openapi.yaml:
    get:
      operationId: describe
      summary: Give this file
      security: []
      responses:
        "200":
          description: This file.
          content:
            application/yaml:
              schema: {type: string}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  requestBodies:
    DeepStack:
      required: true
      content:
        multipart/form-data:
          schema:
            type: object
            required: [image]
            properties:
              image: {type: string, format: binary}
              min_confidence: {type: number, minimum: 0, maximum: 1, description: "The default is the server's --conf."}
              api_key: {type: string, description: "The token, in place of the Authorization header."}
  responses:
    DeepStack:
      description: The objects, the most confident first.
      content:
        application/json:
          schema:
            type: object
            required: [success, predictions, duration]
            properties:
              success: {type: boolean}
              duration: {type: integer, description: "Milliseconds in the predictor."}
              warnings: {$ref: "#/components/schemas/Warnings"}
              predictions:
                type: array
                items:
                  type: object
                  required: [label, confidence, x_min, y_min, x_max, y_max]
                  properties:
                    label: {type: string}
                    confidence: {type: number}
                    x_min: {type: integer}
                    y_min: {type: integer}
                    x_max: {type: integer}
                    y_max: {type: integer}
    BadRequest:
      description: A parameter is wrong, or the image is missing, cut off or damaged.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unauthorized:
      description: The token is missing or wrong.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Forbidden:
      description: The server has no token, and the request comes from another site's page or uses a public host name.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NoSuchModel:
      description: No loaded model has that name.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooSlow:
      description: The request did not arrive within the server's --timeout.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    TooLarge:
      description: The body is past --max-body, or the picture is past --max-pixels, has too long a side, or has too many objects to hide.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotAnImage:
      description: The file is in no image format that this server reads.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Failed:
      description: The model failed on this image.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Busy:
      description: The queue is full, or there is no room for the upload or its picture. Try again after the seconds in Retry-After.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [success, error]
      properties:
        success: {type: boolean, description: "Always false."}
        error: {type: string, description: "The cause."}
        hint: {type: string, description: "What to do about it."}
    Record:
      description: Besides these keys, a record has the one key that holds its task's answer. Coordinates are pixels of the upright image.
      allOf: [{$ref: "#/components/schemas/Answer"}]
      type: object
      required: [schema, source, width, height, task]
      properties:
        schema: {type: integer}
        source: {type: string}
        width: {type: integer}
        height: {type: integer}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Warnings:
      description: What ortrun infer would say about this image on stderr. The key is left out if there is nothing.
      type: array
      items: {type: string}
    Answer:
      type: object
      properties:
        task: {type: string}
        detections: {type: array, items: {$ref: "#/components/schemas/Detection"}}
        truncated: {type: boolean, description: There were more objects than max_det allows.}
        classes: {type: array, items: {$ref: "#/components/schemas/Label"}}
        areas:
          type: array
          items:
            type: object
            properties: {name: {type: string}, class: {type: integer}, pixels: {type: integer}, share: {type: number}}
        map:
          type: object
          properties: {min: {type: number}, max: {type: number}, mean: {type: number}}
        output:
          type: object
          properties: {width: {type: integer}, height: {type: integer}}
        embedding: {type: array, items: {type: number}}
        embedder: {type: string, description: A fingerprint of the model and settings that made the embedding.}
        values: {type: array, items: {type: number}}
        text: {type: string}
        confidence: {type: number}
        keypoints: {$ref: "#/components/schemas/Points"}
        error: {type: string, description: "Only under then, if the second model failed on that crop."}
    Label:
      type: object
      required: [name, class, confidence]
      properties:
        name: {type: string}
        class: {type: integer}
        confidence: {type: number}
    Detection:
      allOf: [{$ref: "#/components/schemas/Label"}]
      type: object
      required: [box]
      properties:
        box:
          description: Two opposite corners, or the four corners of a rotated box.
          type: object
          required: [x1, y1, x2, y2]
          properties:
            x1: {type: number}
            y1: {type: number}
            x2: {type: number}
            y2: {type: number}
            x3: {type: number}
            y3: {type: number}
            x4: {type: number}
            y4: {type: number}
        mask_area: {type: integer}
        segments: {$ref: "#/components/schemas/Points"}
        keypoints: {$ref: "#/components/schemas/Points"}
        then: {$ref: "#/components/schemas/Answer"}
    Points:
      type: object
      required: [x, "y"]
      properties:
        x: {type: array, items: {type: number}}
        "y": {type: array, items: {type: number}}
        visible: {type: array, items: {type: number}}
